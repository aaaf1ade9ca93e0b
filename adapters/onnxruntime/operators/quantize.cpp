// Quantising and dequantising, and the element-wise kernels that stay in 8 bits.
#include "adapters/onnxruntime/operators/quantize.h"

#include <cmath>

#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

bool is_usable_scale(float scale) { return scale > 0 && std::isnormal(scale); }

int32_t byte_value(Type type, const void* byte) {
  return type == Type::kInt8 ? int32_t{*static_cast<const int8_t*>(byte)}
                             : int32_t{*static_cast<const uint8_t*>(byte)};
}

// Without gaps, in whatever order it lies.
Tensor flat(Run& run, const Tensor& tensor) { return as_dense(run, tensor, tensor.order()); }

// So that it broadcasts to x.
Tensor spread(Run& run, const Tensor& parameter, const Scaling& scaling, const Tensor& x) {
  if (parameter.count() == 1) return as_reshaped(run, parameter, {});
  const int64_t axis = resolve_axis(scaling.axis, x.rank());
  const int64_t size = x.sizes[axis];
  const Sizes wanted = scaling.block == 0
                           ? Sizes{size}
                           : x.sizes.with(axis, size / scaling.block + (size % scaling.block != 0));
  if (parameter.sizes != wanted)
    reject("its scales or zero points are " + to_text(parameter.sizes) + ", but it needs " +
           to_text(wanted));
  if (scaling.block == 0) return parameter.unsqueezed(1, x.rank() - 1 - axis);
  const Tensor blocks = evaluated(run, {range(run, 0, size), Tensor::of(scaling.block)},
                                  {step(LW_STEP_DIVIDE, 0, 1)}, Type::kInt64);
  return taken(run, parameter, axis, blocks);
}

Tensor spread_zero_point(Run& run, const Scaling& scaling, const Tensor& x) {
  return scaling.zero_point.is_present() ? spread(run, scaling.zero_point, scaling, x)
                                         : Tensor::zeros(Type::kInt64, {});
}

std::optional<lw_encoding> single_encoding(Type type, const Scaling& scaling) {
  const auto& [scale, zero_point, axis, block] = scaling;
  if (!is_byte(type) || scale.count() != 1 || scale.type != Type::kFloat ||
      !is_usable_scale(*scale.floats()) ||
      (zero_point.is_present() && (zero_point.count() != 1 || zero_point.type != type)))
    return std::nullopt;
  return lw_encoding{static_cast<int32_t>(type),
                     zero_point.is_present() ? byte_value(type, zero_point.data) : 0,
                     *scale.floats()};
}

Tensor quantized(Run& run, const Tensor& x, const Scaling& scaling, Type type) {
  if (const auto encoding = single_encoding(type, scaling)) return quantized(run, x, *encoding);
  const float low = type == Type::kInt8 ? -128 : 0;
  return evaluated(run,
                   {x, spread(run, scaling.scale, scaling, x), spread_zero_point(run, scaling, x)},
                   {step(LW_STEP_DIVIDE, 0, 1),
                    step(LW_STEP_ROUND, 3),
                    step(LW_STEP_TO_FLOAT, 2),
                    step(LW_STEP_ADD, 4, 5),
                    {LW_STEP_ACTIVATE, {6}, 0, {LW_ACTIVATION_CLAMP, low, low + 255}}},
                   type);
}

// A node whose parameters are not one constant encoding takes them as they come.
template <class Convert>
void run_scaled(Site& site, Convert convert) {
  site.real(1);
  const int64_t block = site.node.integer("block_size");
  refuse_unless(block >= 0, "its block_size is negative");
  site.run([convert, block, axis = site.node.integer("axis", 1)](Run& run) {
    require(run.has(1), "it lacks a scale");
    run.give(
        convert(run, Scaling{run.floats(1), run.has(2) ? run.input(2) : Tensor{}, axis, block}));
  });
}

void quantize_linear(Site& site) {
  const Type type = site.output().type;
  const Term x = site.real(0);
  refuse_unless(is_byte(type), "its output is not int8 or uint8");
  if (const auto encoding =
          constant_encoding(site.graph, type, site.node.input(1), site.node.input(2))) {
    site.give(site.add(kQuantize, {x}, {}, type));
    return site.last_added().set_encoding(kOutput, *encoding);
  }
  run_scaled(site, [type](Run& run, const Scaling& scaling) {
    return quantized(run, run.floats(0), scaling, type);
  });
}

void dequantize_linear(Site& site) {
  const Type type = site.value(0).type;
  refuse_unless(is_byte(type) || type == Type::kInt32, "its input is not int8, uint8 or int32");
  if (const auto encoding =
          constant_encoding(site.graph, type, site.node.input(1), site.node.input(2))) {
    site.give(site.add(kDequantize, {site.input(0)}));
    return site.last_added().set_encoding(kInput, *encoding);
  }
  run_scaled(site, [](Run& run, const Scaling& scaling) {
    return dequantized(run, run.input(0), scaling);
  });
}

void dynamic_quantize_linear(Site& site) {
  site.real(0);
  site.run([](Run& run) {
    const Tensor x = flat(run, run.floats(0));
    lw_encoding encoding{LW_TYPE_U8, 0, 1};
    // Otherwise the scale is NaN, and so is all that is computed from it.
    const bool is_finite =
        lw_choose_encoding(run.context().get(), x.count(), x.floats(), &encoding) == LW_OK;
    const Tensor scale = run.temporary(Type::kFloat, {});
    const Tensor zero_point = run.temporary(Type::kUint8, {});
    *scale.floats() = is_finite ? encoding.scale : NAN;
    *zero_point.data = static_cast<std::byte>(encoding.zero_point);
    run.give(quantized(run, x, encoding));
    run.give(scale, 1);
    run.give(zero_point, 2);
  });
}

void own_quantize(Site& site) {
  site.run([encoding = site.node.encoding(kOutput)](Run& run) {
    run.give(quantized(run, run.floats(0), encoding));
  });
}

void own_dequantize(Site& site) {
  site.run([encoding = site.node.encoding(kInput)](Run& run) {
    run.give(dequantized(run, bytes_at(run, 0, encoding.type), encoding));
  });
}

// In the layout of the largest input, and in the memory of one that is done with if it can be.
Tensor place_bytes(Run& run, const Sizes& sizes, int32_t type) {
  const Tensor* largest = nullptr;
  for (size_t i = 0; i < run.input_count(); ++i) {
    const Tensor& input = run.input(i);
    if (input.distinct().sizes != sizes) continue;
    if (input.type == static_cast<Type>(type) && input.is_dense(input.order()) &&
        run.can_overwrite(i))
      return input;
    if (largest == nullptr) largest = &input;
  }
  const bool is_plain = largest == nullptr || largest->is_row_major();
  return run.place(sizes, is_plain ? row_major(sizes.size()) : largest->order(),
                   static_cast<Type>(type));
}

void own_lookup(Site& site) {
  const Node& node = site.node;
  const int64_t least_rank = node.integer("least_rank");
  refuse_unless(node.text("table").size() == LW_TABLE_BYTES && least_rank <= INT16_MAX,
                "it lacks a table");
  site.run([table = node.text("table"), from = node.encoding(kInput).type,
            to = node.encoding(kOutput).type, least_rank](Run& run) {
    const Tensor x = bytes_at(run, 0, from).with_rank(least_rank);
    const Tensor output = place_bytes(run, x.sizes, to);
    in_pieces<2>({output, x}, 0, [&](const auto& pieces, int64_t /*axis*/) {
      lookup({sizeof(lw_lookup_desc), pieces[1].distinct().as_input(), pieces[0].as_output(),
              table.data()},
             run.context());
    });
    run.give(output);
  });
}

void own_byte_binary(Site& site) {
  auto given = make<lw_binary_bytes_desc>();
  given.kind = site.node.integer("kind");
  given.activation = site.node.activation();
  given.a_encoding = site.node.encoding(kInput);
  given.b_encoding = site.node.encoding(kOther);
  given.output_encoding = site.node.encoding(kOutput);
  site.run([given](Run& run) {
    const Tensor a = bytes_at(run, 0, given.a_encoding.type);
    const Tensor b = bytes_at(run, 1, given.b_encoding.type);
    const Sizes sizes = broadcast_sizes(a.sizes, b.sizes);
    const Tensor output = place_bytes(run, sizes, given.output_encoding.type);
    in_pieces<3>({output, a.broadcast(sizes), b.broadcast(sizes)}, 0,
                 [&](const auto& pieces, int64_t /*axis*/) {
                   lw_binary_bytes_desc desc = given;
                   desc.output = pieces[0].as_output();
                   desc.a = pieces[1].distinct().as_input();
                   desc.b = pieces[2].distinct().as_input();
                   binary_bytes(desc, run.context());
                 });
    run.give(output);
  });
}

constexpr Work kEach = Work::kElementwise;

constexpr Operator kOperators[] = {
    {"DequantizeLinear", 28, kEach, dequantize_linear},
    {"DynamicQuantizeLinear", 11, kEach, dynamic_quantize_linear},
    {"QuantizeLinear", 28, kEach, quantize_linear},
    {"com.microsoft.DequantizeLinear", 1, kEach, dequantize_linear},
    {"com.microsoft.QuantizeLinear", 1, kEach, quantize_linear},
    {kByteBinary, 1, kEach, own_byte_binary},
    {kDequantize, 1, kEach, own_dequantize},
    {kLookup, 1, kEach, own_lookup},
    {kQuantize, 1, kEach, own_quantize},
};

}  // namespace

std::optional<lw_encoding> constant_encoding(const Graph& graph, Type type, ValueId scale,
                                             ValueId zero_point) {
  const auto single = [&](ValueId id) {
    const bool is_single = id != kNone && graph.values[id].count() == 1;
    return is_single ? Tensor::dense(graph.values[id].data, graph.values[id].type, {}) : Tensor{};
  };
  if (zero_point != kNone && !single(zero_point).is_present()) return std::nullopt;
  return single_encoding(type, {single(scale), single(zero_point)});
}

int32_t zero_point_at(Run& run, size_t input) {
  if (!run.has(input)) return 0;
  const Tensor& given = run.input(input);
  require(given.count() == 1 && is_byte(given.type), "a zero point is not one number");
  return byte_value(given.type, given.data);
}

const Tensor& bytes_at(Run& run, size_t input, int32_t type) {
  const Tensor& tensor = run.input(input);
  require(is_byte(tensor.type) && tensor.type == static_cast<Type>(type),
          "an input has the wrong type");
  return tensor;
}

Tensor quantized(Run& run, const Tensor& x, const lw_encoding& encoding) {
  if (encoding.type == LW_TYPE_F32) return x;
  require(is_byte(static_cast<Type>(encoding.type)), "an encoding is not of bytes");
  const Tensor input = flat(run, x);
  Tensor output = run.temporary(static_cast<Type>(encoding.type), x.sizes, input.order());
  quantize(encoding, input.count(), input.floats(), output.data, run.context());
  return output;
}

Tensor dequantized(Run& run, const Tensor& x, const lw_encoding& encoding) {
  if (encoding.type == LW_TYPE_F32) return x;
  const Tensor input = flat(run, x);
  Tensor output = run.temporary(Type::kFloat, x.sizes, input.order());
  dequantize(encoding, input.count(), input.data, output.floats(), run.context());
  return output;
}

Tensor dequantized(Run& run, const Tensor& x, const Scaling& scaling) {
  if (const auto encoding = single_encoding(x.type, scaling)) return dequantized(run, x, *encoding);
  return evaluated(
      run, {x, spread_zero_point(run, scaling, x), spread(run, scaling.scale, scaling, x)},
      {step(LW_STEP_SUBTRACT, 0, 1), step(LW_STEP_TO_FLOAT, 3), step(LW_STEP_MULTIPLY, 4, 2)});
}

Tensor constant_tensor(Run& run, const Graph& graph, ValueId id) {
  if (id == kNone) return {};
  const Value& value = graph.values[id];
  if (value.nibbles == Type::kOther) return Tensor::dense(value.data, value.type, value.declared());
  Tensor bytes = run.temporary(value.nibbles, value.declared());
  const auto* pairs = static_cast<const uint8_t*>(value.data);
  const int sign = value.nibbles == Type::kInt8 ? 8 : 0;
  for (int64_t i = 0, count = value.count(); i < count; ++i)
    bytes.data[i] = static_cast<std::byte>(((pairs[i / 2] >> (i % 2 * 4) & 0x0F) ^ sign) - sign);
  return bytes;
}

std::span<const Operator> quantize_operators() { return kOperators; }

}  // namespace lanewise::onnx
