// The operators that carry their own scales and zero points. Each is spelt out as integer sums or
// as a float operator between a DequantizeLinear and a QuantizeLinear, which rewriting joins again.
#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// Inputs `first` to `first + 2` are bytes, a scale and perhaps a zero point.
Term dequantized(Site& site, size_t first) {
  const Term x = site.add("DequantizeLinear",
                          {site.input(first), site.input(first + 1), site.optional(first + 2)});
  site.graph.values[x.id].shape = site.value(first).shape;
  return x;
}

void give_quantized(Site& site, const Term& x, size_t scale) {
  site.give(site.add("QuantizeLinear", {x, site.input(scale), site.optional(scale + 1)}, {},
                     site.output().type));
}

bool is_constant(const Term& term) { return term.site->graph.values[term.id].is_constant; }

// Layers absorb only constants, so a step on constants is worked out now.
Term folded(int32_t kind, const Term& a, const Term& b = {}) {
  Site& site = *a.site;
  const Term& second = b.is_present() ? b : a;
  if (!is_constant(a) || !is_constant(second))
    return site.step(kind, b.is_present() ? std::vector{a, b} : std::vector{a}, Type::kFloat);
  Run run{Context()};
  const Tensor result = evaluated(
      run, {constant_tensor(run, site.graph, a.id), constant_tensor(run, site.graph, second.id)},
      {step(kind, 0, b.is_present() ? 1 : 0)});
  return {&site, site.graph.add_constant(Type::kFloat, result.sizes, result.data)};
}

// A vector, followed by so many axes of size 1.
Term as_column(const Term& vector, int64_t axes) {
  Site& site = *vector.site;
  const Value& value = site.graph.values[vector.id];
  if (!value.is_constant)
    return site.add("Reshape", {vector, site.constant(Sizes(axes + 1, 1).with(0, -1))});
  return {&site, site.graph.add_constant(value.type, Sizes(axes + 1, 1).with(0, value.count()),
                                         value.data)};
}

Term as_floats(const Term& sums) { return sums.site->step(LW_STEP_TO_FLOAT, {sums}, Type::kFloat); }

Term integer_product(Site& site, const std::vector<Term>& inputs, Attributes attributes = {}) {
  return as_floats(site.add("MatMulInteger", inputs, std::move(attributes), Type::kInt32));
}

// A vector of them would be by row, and not broadcast.
Term single_scale(Site& site, size_t input) {
  const Sizes shape = site.value(input).declared();
  refuse_unless(shape.size() != 1 || shape[0] <= 1, "its first input has a scale for each row");
  return site.real(input);
}

void qlinear_conv(Site& site) {
  const int64_t axes = site.value(3).rank() - 2;
  refuse_unless(axes > 0, "its weights are of unknown shape");
  const Term sums =
      site.add("ConvInteger", {site.input(0), site.input(3), site.input(2), site.input(5)},
               site.node.attributes, Type::kInt32);
  const Term scale = folded(LW_STEP_MULTIPLY, site.real(1), site.real(4));
  Term result = as_floats(sums) * as_column(scale, axes);
  if (site.has(8)) {
    const Term bias = folded(LW_STEP_MULTIPLY, folded(LW_STEP_TO_FLOAT, site.input(8)), scale);
    result = result + as_column(bias, axes);
  }
  give_quantized(site, result, 6);
}

void qlinear_matmul(Site& site) {
  const Term sums =
      integer_product(site, {site.input(0), site.input(3), site.input(2), site.input(5)});
  give_quantized(site, sums * folded(LW_STEP_MULTIPLY, single_scale(site, 1), site.real(4)), 6);
}

void qgemm(Site& site) {
  const Term sums =
      integer_product(site, {site.input(0), site.input(3), site.input(2), site.input(5)},
                      {{"transA", int64_t{site.flag("transA")}},
                       {"transB", int64_t{site.flag("transB")}},
                       {"is_gemm", int64_t{1}}});
  const Term alpha = site.constant(Floats{site.node.attribute("alpha", 1.0F)});
  const Term scale = folded(LW_STEP_MULTIPLY,
                            folded(LW_STEP_MULTIPLY, alpha, single_scale(site, 1)), site.real(4));
  Term result = sums * scale;
  if (site.has(6))
    result = result + folded(LW_STEP_MULTIPLY, folded(LW_STEP_TO_FLOAT, site.input(6)), scale);
  site.has(7) ? give_quantized(site, result, 7) : site.give(result);
}

void matmul_integer_to_float(Site& site) {
  const Term sums =
      integer_product(site, {site.input(0), site.input(1), site.optional(4), site.optional(5)});
  const Term result = sums * folded(LW_STEP_MULTIPLY, single_scale(site, 2), site.real(3));
  site.give(site.has(6) ? result + site.real(6) : result);
}

void dynamic_quantize_matmul(Site& site) {
  const std::vector<Term> x = site.add("DynamicQuantizeLinear", {site.real(0)}, {},
                                       {Type::kUint8, Type::kFloat, Type::kUint8});
  site.graph.values[x[1].id].shape = site.graph.values[x[2].id].shape = Sizes{};
  const Term result =
      integer_product(site, {x[0], site.input(1), x[2], site.optional(3)}) * (x[1] * site.real(2));
  site.give(site.has(4) ? result + site.real(4) : result);
}

void qattention(Site& site) {
  const Term sums =
      integer_product(site, {site.input(0), site.input(1), site.optional(6), site.optional(7)});
  const Term projections =
      sums * folded(LW_STEP_MULTIPLY, single_scale(site, 3), site.real(4)) + site.real(2);
  const std::vector<Term> results =
      site.add(kPackedAttention, {projections, site.optional(5), site.optional(8)},
               site.node.attributes, {Type::kFloat, site.uses(1) ? Type::kFloat : Type::kOther});
  site.give(results[0]);
  if (site.uses(1)) site.give(results[1], 1);
}

// What follows "QLinear" in its name.
std::string_view float_type_of(const Site& site) {
  constexpr std::string_view kPrefix = "com.microsoft.QLinear";
  return std::string_view(site.node.type).substr(kPrefix.size());
}

template <size_t kOperands>
void between_conversions(Site& site) {
  refuse_unless(!site.flag("channels_last"), "its channels come last");
  std::vector<Term> operands;
  for (size_t i = 0; i < kOperands; ++i) operands.push_back(dequantized(site, 3 * i));
  const Term result = site.add(float_type_of(site), operands, site.node.attributes);
  // They follow ONNX's operators as those were when they were added.
  site.last_added().version =
      static_cast<int>(std::clamp<int64_t>(site.node.integer("opset", 11), 1, 13));
  give_quantized(site, result, 3 * kOperands);
}

void qlinear_concat(Site& site) {
  std::vector<Term> parts;
  for (size_t i = 2; i < site.node.inputs.size(); i += 3) parts.push_back(dequantized(site, i));
  give_quantized(site, site.add("Concat", parts, site.node.attributes), 0);
}

void qlinear_where(Site& site) {
  give_quantized(
      site, apply(LW_STEP_SELECT, {site.input(0), dequantized(site, 1), dequantized(site, 4)}), 7);
}

constexpr Operator kOperators[] = {
    {"QLinearConv", 10, Work::kHeavy, qlinear_conv},
    {"QLinearMatMul", 21, Work::kHeavy, qlinear_matmul},
    {"com.microsoft.DynamicQuantizeMatMul", 1, Work::kHeavy, dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", 1, Work::kHeavy, matmul_integer_to_float},
    {"com.microsoft.QAttention", 1, Work::kHeavy, qattention},
    {"com.microsoft.QGemm", 1, Work::kHeavy, qgemm},
    {"com.microsoft.QLinearAdd", 1, Work::kLight, between_conversions<2>},
    {"com.microsoft.QLinearAveragePool", 1, Work::kLight, between_conversions<1>},
    {"com.microsoft.QLinearConcat", 1, Work::kLight, qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", 1, Work::kLight, between_conversions<1>},
    {"com.microsoft.QLinearLeakyRelu", 1, Work::kLight, between_conversions<1>},
    {"com.microsoft.QLinearMul", 1, Work::kLight, between_conversions<2>},
    {"com.microsoft.QLinearSigmoid", 1, Work::kLight, between_conversions<1>},
    {"com.microsoft.QLinearSoftmax", 1, Work::kLight, between_conversions<1>},
    {"com.microsoft.QLinearWhere", 1, Work::kLight, qlinear_where},
};

}  // namespace

std::span<const Operator> qlinear_operators() { return kOperators; }

}  // namespace lanewise::onnx
