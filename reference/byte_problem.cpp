#include "reference/byte_problem.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "reference/activation_problem.h"
#include "reference/random_cases.h"

namespace lanewise::reference {
namespace {

StridedTensor vector_of(int64_t count) {
  StridedTensor layout;
  layout.sizes = {count};
  layout.strides = {1};
  layout.storage.resize(count);
  return layout;
}

}  // namespace

ByteTensor::ByteTensor(StridedTensor layout_to_use, Random& random)
    : layout(std::move(layout_to_use)), bytes(random_octets(std::ssize(layout.storage), random)) {
  const bool is_signed = random.one_in(3);
  encoding.type = is_signed ? LW_TYPE_S8 : LW_TYPE_U8;
  encoding.zero_point = static_cast<int32_t>(random.between(0, 255) - (is_signed ? 128 : 0));
  encoding.scale = static_cast<float>(random.between(10, 60)) / 1000;
}

double ByteTensor::number_of(uint8_t byte) const {
  const int32_t code = encoding.type == LW_TYPE_S8 ? static_cast<int8_t>(byte) : byte;
  return double{encoding.scale} * (code - encoding.zero_point);
}

lw_tensor ByteTensor::described(const void* data) const {
  lw_tensor tensor = layout.described(data);
  tensor.type = encoding.type;
  return tensor;
}

ByteProblem::ByteProblem(ByteCall call, int64_t size, Random& random) : call_(call) {
  if (call != ByteCall::kResize) {
    const int64_t last = call == ByteCall::kLookup ? LW_ACTIVATION_GELU_TANH : LW_ACTIVATION_CLAMP;
    activation_ = sample_activation(random.one_in(3) ? 0 : random.between(0, last));
  }
  if (call == ByteCall::kPool) {
    draw_pool(size, random);
    return;
  }
  Sizes sizes = random_sizes(size, random);
  const bool keeps_rows = !random.one_in(3);
  inputs[0] = {{sizes, keeps_rows, random}, random};
  if (call == ByteCall::kBinary) {
    kind_ = random.between(0, LW_BINARY_MULTIPLY);
    inputs[1] = {{random.one_in(2) ? sizes : shrunk(sizes, 0, random), keeps_rows, random}, random};
    if (random.one_in(2)) std::swap(inputs[0], inputs[1]);
  } else if (call == ByteCall::kResize) {
    kind_ = random.between(LW_RESIZE_NEAREST, LW_RESIZE_LINEAR);
    sizes[axis_ = random.between(0, std::ssize(sizes) - 1)] *= 2;
  }
  result = {{sizes, keeps_rows, random}, random};
  if (random.one_in(3)) result.encoding = inputs[0].encoding;
}

void ByteProblem::draw_pool(int64_t size, Random& random) {
  LayerCase shape = random_layer(Family::kPool, size, random);
  shape.has_scale = shape.has_bias = shape.has_residual = false;
  shape.activation = activation_;
  LayerProblem& pool = pool_.emplace(shape, random);
  inputs[0] = {vector_of(std::ssize(pool.input)), random};
  result = {vector_of(pool.output_count()), random};
  if (random.one_in(2)) result.encoding = inputs[0].encoding;
  for (size_t i = 0; i < pool.input.size(); ++i)
    pool.input[i] = static_cast<float>(inputs[0].number_of(inputs[0].bytes[i]));
  lw_pool_desc desc = pool.pool_desc();
  desc.input = inputs[0].encoding;
  desc.output = result.encoding;
  layer_.emplace(desc);
}

std::string ByteProblem::describe() const {
  if (pool_) return "bytes in " + pool_->describe();
  std::string text =
      kByteCallNames[static_cast<int>(call_)] + (" of kind " + std::to_string(kind_)) + " on";
  for (const int64_t size : result.layout.sizes) text += " " + std::to_string(size);
  return text;
}

Tensor ByteProblem::initial_output() const {
  Tensor unwritten((result.bytes.size() + 3) / 4, 0);
  return unwritten;
}

// In steps of the output.
double ByteProblem::output_at(std::span<const float> output, int64_t index) const {
  const auto* bytes = reinterpret_cast<const uint8_t*>(output.data());
  return result.number_of(bytes[result.layout.offset(result.layout.index_of(index))]) /
         result.encoding.scale;
}

lw_plan ByteProblem::plan(const Context& context) const {
  if (pool_ && layer_) return layer_->plan(pool_->run_desc(), context);
  auto own = make<lw_plan>();
  own.kernel = "strided";
  return own;
}

void ByteProblem::run(const Context& context, float* output, std::span<std::byte> workspace) const {
  run_at(context, {inputs[0].bytes.data(), inputs[1].bytes.data()}, output, workspace);
}

void ByteProblem::run_at(const Context& context, const Addresses& addresses, void* output,
                         std::span<std::byte> workspace) const {
  const auto& [a, b] = inputs;
  const lw_tensor input = a.described(addresses[0]);
  const auto target = std::bit_cast<lw_output>(result.described(output));
  if (pool_ && layer_) {
    lw_run_desc desc = with_memory(pool_->run_desc(), output, workspace);
    desc.input = addresses[0];
    layer_->run(desc, context);
  } else if (call_ == ByteCall::kBinary) {
    binary_bytes({sizeof(lw_binary_bytes_desc), kind_, input, b.described(addresses[1]), target,
                  activation_, a.encoding, b.encoding, result.encoding, 0},
                 context);
  } else if (call_ == ByteCall::kLookup) {
    std::array<uint8_t, LW_TABLE_BYTES> table;
    check(
        lw_activation_table(context.get(), activation_, a.encoding, result.encoding, table.data()));
    lookup({sizeof(lw_lookup_desc), input, target, table.data()}, context);
  } else {
    resize({sizeof(lw_resize_desc), kind_, axis_, LW_PLACE_HALF_PIXEL, LW_ROUND_HALF_UP, 0, 0, 0,
            input, target, a.encoding, result.encoding},
           context);
  }
}

Expected ByteProblem::exact(int64_t index) const {
  if (pool_) {
    // A window of nothing but padding has the lowest byte, rather than -infinity.
    const double lowest = inputs[0].number_of(inputs[0].encoding.type == LW_TYPE_S8 ? 0x80 : 0);
    const Expected pooled = pool_->expected(index);
    const double floor = activated(activation_, {lowest, 0}).value;
    return {pool_->shape.kind == LayerKind::kMaxPool ? std::max(pooled.value, floor) : pooled.value,
            0};
  }
  Sizes at = result.layout.index_of(index);
  if (call_ == ByteCall::kLookup) return activated(activation_, {inputs[0].at(at), 0});
  if (call_ == ByteCall::kBinary) {
    const double a = inputs[0].at(at);
    const double b = inputs[1].at(at);
    return activated(activation_, {std::array{a + b, a - b, a * b}[kind_], 0});
  }
  // Twice the size, so that each output lies a quarter of a step from its nearest input.
  const int64_t side = at[axis_] % 2 == 0 ? -1 : 1;
  at[axis_] /= 2;
  const double nearest = inputs[0].at(at);
  at[axis_] = std::clamp<int64_t>(at[axis_] + side, 0, inputs[0].layout.sizes[axis_] - 1);
  return {kind_ == LW_RESIZE_NEAREST ? nearest : 0.75 * nearest + 0.25 * inputs[0].at(at), 0};
}

Expected ByteProblem::expected(int64_t index) const {
  constexpr double kHalfAStep = 0.501;
  const lw_encoding& encoding = result.encoding;
  const double low = (encoding.type == LW_TYPE_S8 ? -128 : 0) - encoding.zero_point;
  return {std::clamp(exact(index).value / encoding.scale, low, low + 255), 0, kHalfAStep};
}

}  // namespace lanewise::reference
