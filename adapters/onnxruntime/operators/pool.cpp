// Pools. A layer without weights is quick to make, so each run makes one for its channels.
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/operators/window.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Channels are the library's lanes, and fewer would leave most of them idle.
constexpr int64_t kFewestChannels = 8;

// `image` is the declared shape, if there is one.
void refuse_if_engine_differs(const lw_pool_desc& desc, int version, const Sizes& image) {
  const lw_window& window = desc.window;
  refuse_negative_pads(window);
  for (int i = 0; i < window.rank; ++i) {
    const bool is_explicit = window.padding == LW_PADDING_EXPLICIT;
    const bool is_dilated = reach_of(window, i) > window.kernel[i];
    // Its SAME pads ignore the dilation, and a window may straddle the image and hold only padding.
    refuse_unless(
        !is_dilated || (is_explicit && (window.pad_begin[i] == 0 || desc.count_padding != 0)),
        "ONNX and the engine disagree on a dilated window with pads");
    if (desc.count_padding == 0 || !is_explicit || window.stride[i] == 1) continue;

    // Whether taps beyond the pads count depends on the engine's release and on its layout.
    const int64_t size = std::ssize(image) == window.rank + 2 ? image[i + 2] : 1;
    const bool may_overhang =
        std::max<int64_t>(size, 1) + window.pad_begin[i] + window.pad_end[i] < reach_of(window, i);
    refuse_unless(
        desc.ceil_mode != 0 ? version >= 19 && !is_dilated : version < 19 || !may_overhang,
        "ONNX and the engine disagree on the divisor of its last window");
  }
}

// Windows from `first` on, which all have the same taps inside the image. Each tap is a slice of
// it.
void pool_slices(Run& run, const lw_pool_desc& desc, const Tensor& image, int64_t axis,
                 int64_t first, const Tensor& output) {
  const lw_window& window = desc.window;
  std::vector<Tensor> slices;
  for (int64_t i = 0; i < window.kernel[0]; ++i) {
    const int64_t place = first * window.stride[0] + i * window.dilation[0] - window.pad_begin[0];
    if (place >= 0 && place < image.sizes[axis])
      slices.push_back(image.sliced(axis, place, output.sizes[axis], window.stride[0]));
  }
  std::vector<const Tensor*> inputs;
  std::vector<lw_step> steps;
  const auto last = [&] { return static_cast<int32_t>(slices.size() + steps.size() - 1); };
  const int32_t kind = desc.kind == LW_POOL_MAX ? LW_STEP_MAXIMUM : LW_STEP_ADD;
  for (int32_t i = 0; i < std::ssize(slices); ++i) {
    inputs.push_back(&slices[i]);
    if (i > 0) steps.push_back(step(kind, i == 1 ? 0 : last(), i));
  }
  if (desc.kind == LW_POOL_AVERAGE) {
    steps.push_back(constant(
        static_cast<float>(desc.count_padding != 0 ? window.kernel[0] : std::ssize(slices))));
    steps.push_back(step(LW_STEP_DIVIDE, last() - 1, last()));
  }
  evaluate(run, inputs, steps, output);
}

// It is absent unless the window is short and plain.
Tensor pool_in_formulas(Run& run, const lw_pool_desc& desc, const Tensor& image, int64_t axis) {
  const lw_window& window = desc.window;
  const int64_t pad = window.pad_begin[0];
  const int64_t stride = window.stride[0];
  if (window.padding != LW_PADDING_EXPLICIT || desc.ceil_mode != 0 || window.dilation[0] > 1 ||
      window.kernel[0] > LW_MAX_INPUTS || std::max(pad, window.pad_end[0]) >= window.kernel[0])
    return {};
  const Sizes sizes = image.sizes.with(axis, output_size(window, 0, image.sizes[axis], false));
  Tensor output = axis + 1 == image.rank() ? run.place(sizes, row_major(sizes.size()))
                                           : run.temporary(Type::kFloat, sizes);
  for (int64_t first = 0, count = 1; first < sizes[axis]; first += count) {
    const int64_t room = image.sizes[axis] - (first * stride - pad + window.kernel[0]);
    count = first * stride >= pad && room >= 0 ? room / stride + 1 : 1;
    pool_slices(run, desc, image, axis, first, output.sliced(axis, first, count));
  }
  return output;
}

// Along one axis at a time, with all the others as channels. A window is the product of its axes.
Tensor pool_thin(Run& run, const lw_pool_desc& whole, Tensor image) {
  for (int i = 0; i < whole.window.rank; ++i) {
    const int64_t axis = i + 2;
    lw_pool_desc desc = whole;
    const lw_window& window = whole.window;
    desc.window = {.rank = 1,
                   .padding = window.padding,
                   .kernel = {window.kernel[i]},
                   .stride = {window.stride[i]},
                   .dilation = {window.dilation[i]},
                   .pad_begin = {window.pad_begin[i]},
                   .pad_end = {window.pad_end[i]}};
    if (Tensor pooled = pool_in_formulas(run, desc, image, axis); pooled.is_present()) {
      image = std::move(pooled);
      continue;
    }
    const int64_t before = element_count(image.sizes.before(axis));
    const int64_t after = element_count(image.sizes.from(axis + 1));
    Tensor lines = as_reshaped(run, image, {before, image.sizes[axis], after});
    const Order order = after < kFewestChannels ? Order{2, 0, 1} : Order{0, 2, 1};
    lines = lines.transposed(order);
    desc.channels = lines.sizes[1];
    lines = run_layer(run, Layer(desc), lines, false)
                .transposed(after < kFewestChannels ? Order{1, 2, 0} : order);
    image = as_reshaped(run, lines, image.sizes.with(axis, lines.sizes[1]));
  }
  return image;
}

// A maximum of bytes needs no encoding, and so has a plain one.
lw_pool_desc describe_pool(Site& site, int32_t kind) {
  auto desc = make<lw_pool_desc>();
  desc.kind = kind;
  desc.channels = 1;
  desc.input = site.node.encoding(kInput);
  desc.output = site.node.encoding(kOutput);
  const Type type = site.value(0).type;
  if (kind == LW_POOL_MAX && is_byte(type))
    desc.input = desc.output = {static_cast<int32_t>(type), 0, 1};
  if (desc.input.type == LW_TYPE_F32) site.real(0);
  return desc;
}

Tensor pool_input(Run& run, const lw_pool_desc& desc) {
  return desc.input.type == LW_TYPE_F32 ? run.floats(0) : bytes_at(run, 0, desc.input.type);
}

struct Pool {
  lw_pool_desc given;
  bool counts_overhang;  // An average's divisor includes taps beyond the pads.
  std::string name;

  void operator()(Run& run) const {
    const Tensor input = pool_input(run, given);
    lw_pool_desc desc = given;
    lw_window& window = desc.window;
    require(input.rank() == window.rank + 2, "its input has the wrong number of axes");
    desc.name = layer_name(name);
    desc.channels = input.sizes[1];
    Sizes sizes = input.sizes;
    for (int i = 0; i < window.rank; ++i) {
      const int64_t size = input.sizes[i + 2];
      sizes[i + 2] = output_size(window, i, size, desc.ceil_mode != 0);
      const int64_t overhang = -room_for(window, i, size);
      if (window.padding != LW_PADDING_EXPLICIT || overhang <= 0) continue;
      // The library's windows never overhang, so this one gains a pad or loses taps, and stays put.
      window.stride[i] = reach_of(window, i);
      if (counts_overhang) {
        window.pad_end[i] += overhang;
      } else {
        window.kernel[i] -= (overhang + window.dilation[i] - 1) / window.dilation[i];
      }
    }
    require(std::ranges::min(sizes) >= 0, "its input is smaller than its window");
    if (input.count() == 0 || element_count(sizes) == 0)
      return run.give(quantized(run, Tensor::zeros(Type::kFloat, sizes), desc.output));
    run.give(desc.channels < kFewestChannels && input.type == Type::kFloat
                 ? pool_thin(run, desc, input)
                 : run_layer(run, Layer(desc), input));
  }
};

template <int64_t kKind>
void pool(Site& site) {
  const Node& node = site.node;
  site.require_at_most(1);
  lw_pool_desc desc = describe_pool(site, kKind);
  desc.window = read_window(node, node.integers("kernel_shape"));
  desc.ceil_mode = site.flag("ceil_mode") && desc.window.padding == LW_PADDING_EXPLICIT ? 1 : 0;
  desc.count_padding = site.flag("count_include_pad") ? 1 : 0;
  // Once it has been taken, it runs whatever is declared.
  if (!site.graph.is_part) refuse_if_engine_differs(desc, node.version, site.value(0).declared());
  require_support(lw_pool_packed_size, desc);
  site.run(Pool{desc, node.version < 19, node.name});
}

// With channels in the lanes. The images have some pixels.
Tensor pool_pixels(Run& run, lw_pool_desc desc, const Tensor& images) {
  const Sizes outer = images.sizes.before(2);
  desc.channels = outer[1];
  desc.global = desc.window.rank = 1;
  const Tensor pixels = as_reshaped(run, images, outer.then({element_count(images.sizes.from(2))}));
  return as_reshaped(run, run_layer(run, Layer(desc), pixels, false),
                     outer.then(Sizes(images.rank() - 2, 1)));
}

template <int64_t kKind>
void global_pool(Site& site) {
  site.run([given = describe_pool(site, kKind)](Run& run) {
    const Tensor images = pool_input(run, given);
    const int64_t pixels = images.rank() < 2 ? 0 : element_count(images.sizes.from(2));
    if (images.type == Type::kFloat || images.count() == 0 || pixels == 0 ||
        pixels > LW_MAX_BYTE_POOL_TAPS) {
      const Tensor floats = pool_globally(run, kKind, dequantized(run, images, given.input));
      return run.give(quantized(run, floats, given.output));
    }
    run.give(pool_pixels(run, given, images));
  });
}

constexpr Operator kOperators[] = {
    {"AveragePool", 22, Work::kLight, pool<LW_POOL_AVERAGE>},
    {"GlobalAveragePool", 22, Work::kLight, global_pool<LW_POOL_AVERAGE>},
    {"GlobalMaxPool", 22, Work::kLight, global_pool<LW_POOL_MAX>},
    {"MaxPool", 22, Work::kLight, pool<LW_POOL_MAX>},
};

}  // namespace

Tensor pool_globally(Run& run, int64_t kind, const Tensor& images) {
  const int64_t rank = images.rank();
  require(rank >= 2, "its input has too few axes");
  const Sizes sizes = images.sizes.before(2).then(Sizes(rank - 2, 1));
  if (images.count() == 0) return Tensor::zeros(Type::kFloat, sizes);
  if (images.sizes[1] < kFewestChannels || images.strides[1] != 1) {
    const Tensor pixels = as_reshaped(
        run, images, images.sizes.before(2).then({element_count(images.sizes.from(2))}));
    return as_reshaped(
        run, reduced(run, kind == LW_POOL_MAX ? LW_REDUCE_MAXIMUM : LW_REDUCE_MEAN, pixels, {2}),
        sizes);
  }
  auto desc = make<lw_pool_desc>();
  desc.kind = kind;
  return pool_pixels(run, desc, images);
}

std::span<const Operator> pool_operators() { return kOperators; }

}  // namespace lanewise::onnx
