#include "adapters/onnxruntime/rewrite/coded_weights.h"

#include <cmath>

#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// The library's codes are unsigned, and each of its rows starts a byte. `rows` lose their contents.
void make_unsigned(const Tensor& rows, bool are_signed, int64_t bits) {
  auto* bytes = reinterpret_cast<uint8_t*>(rows.data);
  const int64_t count = rows.count();
  const auto middle = static_cast<uint8_t>(are_signed ? 1 << (bits - 1) : 0);
  for (int64_t i = 0; i < count; ++i) bytes[i] += middle;
  for (int64_t i = 0; bits == 4 && i < count / 2; ++i)
    bytes[i] = bytes[2 * i] | bytes[2 * i + 1] << 4;
}

}  // namespace

CodedWeights::CodedWeights(const Graph& graph, const Node& layer, bool reads)
    : graph_(graph), layer_(layer), reads_(reads) {}

const void* CodedWeights::kept(const Tensor& tensor) { return arrays_.emplace_back(tensor).data; }

Tensor CodedWeights::by_output(size_t input) {
  Tensor given = constant_tensor(run_, graph_, layer_.input(input));
  if (!given.is_present()) return given;
  if (input != kWeights && layer_.integer("coded_block") == 0)
    return as_reshaped(run_, given, {given.count(), 1});
  const Tensor matrix = as_reshaped(run_, given, given.sizes.from(given.rank() - 2));
  return layer_.integers("transB")[0] != 0 ? matrix : matrix.swapped();
}

void CodedWeights::describe_bytes(int64_t outputs, lw_quantization& format) {
  // A transposed convolution has one for each of a group's outputs.
  const auto for_each_output = [&](size_t input, Type type) -> const void* {
    const Tensor given = by_output(input);
    if (!given.is_present()) return nullptr;
    const Tensor all = run_.temporary(type, {outputs / given.count(), given.count()});
    copy(run_, given.swapped(), all);
    return kept(all);
  };
  const Type type = graph_.values[layer_.inputs[kWeights]].code_type();
  format.source_format = type == Type::kInt8 ? LW_WEIGHTS_S8 : LW_WEIGHTS_U8;
  format.weight_scales = static_cast<const float*>(for_each_output(kScales, Type::kFloat));
  format.weight_zero_points = for_each_output(kZeroPoints, type);
  format.input = layer_.encoding(kInput);
  format.output = layer_.encoding(kOutput);
}

template <class Desc>
void CodedWeights::restore_integer_bias(Desc& desc) {
  // A few roundings to f32, of which the bias has had two.
  constexpr double kTolerance = 0x1p-21;
  lw_quantization& format = desc.quantization;
  const int64_t depth = graph_.values[layer_.inputs[kWeights]].count() / desc.output_channels;
  const auto room = static_cast<double>(INT32_MAX - depth * 255 * 255);
  if (desc.bias == nullptr || !is_byte(static_cast<Type>(format.output.type))) return;
  for (int64_t j = 0; j < desc.output_channels; ++j) {
    const double unit = double{format.input.scale} * (desc.scale == nullptr ? 1 : desc.scale[j]) *
                        (format.weight_scales == nullptr ? 1 : format.weight_scales[j]);
    const double bias = desc.bias[j] / unit;
    if (!(std::abs(bias - std::round(bias)) <= kTolerance * std::abs(bias) &&
          std::abs(bias) < room))
      return;
    integer_bias_.push_back(static_cast<int32_t>(std::round(bias)));
  }
  desc.bias = nullptr;
  format.integer_bias = integer_bias_.data();
}

void CodedWeights::describe_blocks(lw_dense_desc& desc) {
  lw_quantization& format = desc.quantization;
  const Type type = graph_.values[layer_.inputs[kWeights]].code_type();
  const int64_t bits = layer_.integer("bits");
  const int64_t outputs = desc.output_channels;
  const int64_t blocks = (desc.input_channels - 1) / format.block_size + 1;
  const int64_t coded_block = layer_.integer("coded_block");
  // Rows of `length`, in which each of the given entries serves as many blocks as it spans.
  const auto by_block = [&](const Tensor& given, Type wanted, int64_t length) {
    Tensor all = run_.temporary(wanted, {outputs, length});
    copy(run_, Tensor::zeros(wanted, {}), all);
    const int64_t span = coded_block == 0 ? blocks : coded_block / format.block_size;
    for (int64_t i = 0; given.is_present() && i * span < blocks; ++i)
      copy(run_, given.sliced(1, i, 1), all.sliced(1, i * span, std::min(span, blocks - i * span)));
    return all;
  };
  // The library's default is the middle of the unsigned codes, and ONNX's is 0.
  if (layer_.input(kZeroPoints) != kNone || type == Type::kUint8) {
    const Tensor points =
        by_block(by_output(kZeroPoints), type, bits == 4 ? blocks + blocks % 2 : blocks);
    make_unsigned(points, type == Type::kInt8, bits);
    format.weight_zero_points = kept(points);
  }
  if (!reads_) return;
  format.weight_scales =
      static_cast<const float*>(kept(by_block(by_output(kScales), Type::kFloat, blocks)));
  const Tensor codes = run_.temporary(type, {outputs, blocks * format.block_size});
  std::fill_n(codes.data, codes.count(), std::byte{});
  copy(run_, by_output(kWeights), codes.sliced(1, 0, desc.input_channels));
  make_unsigned(codes, type == Type::kInt8, bits);
  desc.weights = kept(codes);
}

void CodedWeights::describe(lw_dense_desc& desc) {
  if (desc.quantization.block_size != 0) return describe_blocks(desc);
  describe_bytes(desc.output_channels, desc.quantization);
  restore_integer_bias(desc);
  if (!reads_) return;
  const Tensor weights = by_output(kWeights);
  desc.weights = kept(weights);
  desc.weight_output_stride = std::max<int64_t>(weights.strides[0], 1);
  desc.weight_input_stride = std::max<int64_t>(weights.strides[1], 1);
}

void CodedWeights::describe(lw_conv_desc& desc) {
  describe_bytes(desc.output_channels, desc.quantization);
  restore_integer_bias(desc);
  if (reads_) desc.weights = kept(constant_tensor(run_, graph_, layer_.inputs[kWeights]));
}

}  // namespace lanewise::onnx
