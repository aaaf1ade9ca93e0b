// Classifies a photograph with timm's ResNet-18. fetch-resnet18 gets the weights and the labels.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <lanewise/lanewise.hpp>
#include <numeric>
#include <optional>

#include "photo.h"
#include "safetensors.h"

namespace {

// Channels-last, and square.
struct Image {
  int64_t side;
  std::vector<float> values;
};

struct Stage {
  lanewise::Layer layer;
  int64_t channels;

  Image run(const lanewise::Context& context, const Image& input,
            const Image* residual = nullptr) const {
    auto desc = lanewise::make<lw_run_desc>();
    desc.batch = 1;
    std::fill_n(desc.input_size, layer.info().rank, input.side);
    desc.input_channels = std::ssize(input.values) / input.side / input.side;
    const int64_t side = std::max<int64_t>(layer.plan(desc).output_size[0], 1);
    Image output{side, std::vector<float>(side * side * channels)};
    if (residual != nullptr && residual->values.size() != output.values.size()) {
      throw std::runtime_error("the model's shortcuts do not fit a ResNet-18");
    }
    desc.input = input.values.data();
    desc.output = output.values.data();
    desc.residual = residual == nullptr ? nullptr : residual->values.data();
    layer.run(desc, context);
    return output;
  }
};

lw_window square_window(int64_t kernel, int64_t stride) {
  const int64_t pad = kernel / 2;
  return {2, LW_PADDING_EXPLICIT, {kernel, kernel}, {stride, stride}, {}, {pad, pad}, {pad, pad}};
}

// Batch norm folds into the scale and bias that every layer has.
Stage conv(const Safetensors& model, const std::string& name, const std::string& norm, int64_t side,
           int64_t stride, int64_t activation) {
  const Tensor weights = model.tensor(name + ".weight", {0, 0, 0, 0});
  const int64_t channels = weights.shape[0];
  std::vector<float> scale = model.tensor(norm + ".weight", {channels}).values;
  std::vector<float> bias = model.tensor(norm + ".bias", {channels}).values;
  const Tensor mean = model.tensor(norm + ".running_mean", {channels});
  const Tensor variance = model.tensor(norm + ".running_var", {channels});
  for (int64_t i = 0; i < channels; ++i) {
    scale[i] /= std::sqrt(variance.values[i] + 1e-5F);
    bias[i] -= mean.values[i] * scale[i];
  }
  auto desc = lanewise::make<lw_conv_desc>();
  desc.output_channels = channels;
  desc.input_channels = weights.shape[1];
  desc.window = square_window(std::min(weights.shape[2], weights.shape[3]), stride);
  desc.input_size_hint[0] = desc.input_size_hint[1] = side;
  desc.weights = weights.values.data();
  desc.scale = scale.data();
  desc.bias = bias.data();
  desc.activation.kind = activation;
  return {lanewise::Layer(desc), channels};
}

Stage pool(int32_t kind, int64_t channels) {
  auto desc = lanewise::make<lw_pool_desc>();
  desc.channels = channels;
  desc.kind = kind;
  desc.global = kind == LW_POOL_AVERAGE ? 1 : 0;
  if (kind == LW_POOL_MAX) desc.window = square_window(3, 2);
  return {lanewise::Layer(desc), channels};
}

Stage classifier(const Safetensors& model) {
  const Tensor weights = model.tensor("fc.weight", {0, 0});
  const Tensor bias = model.tensor("fc.bias", {weights.shape[0]});
  auto desc = lanewise::make<lw_dense_desc>();
  desc.output_channels = weights.shape[0];
  desc.input_channels = weights.shape[1];
  desc.weights = weights.values.data();
  desc.bias = bias.values.data();
  return {lanewise::Layer(desc), desc.output_channels};
}

class ResNet18 {
 public:
  explicit ResNet18(const Safetensors& model)
      : stem_(conv(model, "conv1", "bn1", kPhotoSide, 2, LW_ACTIVATION_RELU)),
        max_pool_(pool(LW_POOL_MAX, 64)),
        mean_(pool(LW_POOL_AVERAGE, 512)),
        classifier_(classifier(model)) {
    int64_t side = kPhotoSide / 4;
    for (int i = 0; i < 8; ++i) {
      const std::string name =
          "layer" + std::to_string(i / 2 + 1) + "." + std::to_string(i % 2) + ".";
      const int64_t stride = i > 0 && i % 2 == 0 ? 2 : 1;
      blocks_.push_back(
          {conv(model, name + "conv1", name + "bn1", side, stride, LW_ACTIVATION_RELU),
           conv(model, name + "conv2", name + "bn2", side / stride, 1, LW_ACTIVATION_RELU),
           {}});
      if (stride == 2)
        blocks_.back().shortcut =
            conv(model, name + "downsample.0", name + "downsample.1", side, 2, LW_ACTIVATION_NONE);
      side /= stride;
    }
  }

  std::vector<float> logits(const lanewise::Context& context, const Image& photo) const {
    Image x = max_pool_.run(context, stem_.run(context, photo));
    for (const Block& block : blocks_) {
      const Image inner = block.first.run(context, x);
      if (block.shortcut) x = block.shortcut->run(context, x);
      x = block.second.run(context, inner, &x);
    }
    return classifier_.run(context, mean_.run(context, x)).values;
  }

 private:
  struct Block {
    Stage first, second;
    std::optional<Stage> shortcut;
  };

  Stage stem_, max_pool_, mean_, classifier_;
  std::vector<Block> blocks_;
};

void print_top_five(const std::vector<float>& logits, const std::string& labels_path) {
  std::ifstream file(labels_path);
  std::vector<std::string> labels(logits.size());
  if (!file) throw std::runtime_error("cannot read " + labels_path);
  for (std::string& label : labels) std::getline(file, label);
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  const auto weight = [&](size_t i) { return std::exp(double{logits[i]} - logits[order[0]]); };
  const double total = std::transform_reduce(order.begin(), order.end(), 0.0, std::plus(), weight);
  order.resize(std::min<size_t>(order.size(), 5));
  for (const size_t i : order)
    std::printf("%5.1f%%  %3zu  %s\n", 100 * weight(i) / total, i, labels[i].c_str());
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) {
    std::fprintf(stderr, "usage: resnet18 MODEL.safetensors PHOTO (LABELS.txt | --logits)\n");
    return 2;
  }
  const ResNet18 network{Safetensors(arguments[1])};
  const Image photo{kPhotoSide, load_photo(arguments[2])};
  const lanewise::Context context("", 0);

  const auto start = std::chrono::steady_clock::now();
  const std::vector<float> logits = network.logits(context, photo);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  if (std::string_view(arguments[3]) == "--logits") {
    for (const float logit : logits) std::printf("%a\n", logit);
    return 0;
  }
  print_top_five(logits, arguments[3]);
  std::printf("%.1f ms on %s, threads: %d\n", time.count(), context.isa().c_str(),
              static_cast<int>(context.threads()));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "resnet18: %s\n", error.what());
  return 1;
}
