// Matrix products. Those with constant weights become dense layers.
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/shape.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

void own_dense(Site& site) {
  const Node& node = site.node;
  const int64_t weight_rank = node.integer("weight_rank", 2);
  const int64_t least_rank = node.integer("least_rank");
  refuse_unless(weight_rank >= 2 && std::max(weight_rank, least_rank) <= INT16_MAX,
                "it has too many axes");
  site.run([=, layer = packed_layer(site), is_gemm = site.flag("is_gemm"),
            rows = node.integers("rows"),
            has_activation = node.activation().kind != LW_ACTIVATION_NONE](Run& run) {
    require(layer != nullptr, "it was not packed");
    Tensor input = layer_input(run, *layer);
    require(input.rank() > 0, "its input has too few axes");
    require(!is_gemm || input.rank() <= 2, "its input has too many axes");
    const int64_t rank = is_gemm || input.rank() > 1 ? weight_rank : weight_rank - 1;
    if (input.rank() < rank) input = input.with_rank(rank);
    if (!rows.empty())
      input = as_reshaped(run, input,
                          requested_sizes(input.sizes, rows.then({input.sizes.back()}), false));
    if (input.rank() < least_rank) input = input.with_rank(least_rank);
    run_with_residual(run, *layer, input, has_activation);
  });
}

Attributes product_attributes(const Site& site, bool is_gemm) {
  return {{"transA", int64_t{site.flag("transA")}},
          {"transB", int64_t{site.flag("transB")}},
          {"is_gemm", int64_t{is_gemm}}};
}

// Those of the dense layer that multiplies by the second input, if there is one.
std::optional<Attributes> dense_attributes(const Site& site, bool is_gemm) {
  const bool transposes_b = site.flag("transB");
  const Value& weights = site.value(1);
  if (site.flag("transA") || !is_constant_matrix(weights) || (is_gemm && weights.rank() != 2))
    return std::nullopt;
  const Sizes matrix = weights.declared().from(weights.rank() - 2);
  return Attributes{{"K", matrix[transposes_b ? 1 : 0]},
                    {"N", matrix[transposes_b ? 0 : 1]},
                    {"transB", Sizes{int64_t{transposes_b}}},
                    {"weight_rank", weights.rank()},
                    {"is_gemm", int64_t{is_gemm}}};
}

// x times the second input.
Term product(Site& site, bool is_gemm) {
  site.require_reals(2);
  const float alpha = site.node.attribute("alpha", 1.0F);
  const std::optional<Coding>& coding = site.value(1).coding;
  refuse_unless(!coding || coding->block % kSmallestBlock == 0,
                "its weights' block_size is not a multiple of 32");
  Term result;
  if (const std::optional<Attributes> attributes = dense_attributes(site, is_gemm)) {
    result = site.add(kDense, layer_inputs(site.input(0), {site.input(1)}), *attributes);
    require_support(lw_dense_packed_size, describe_dense(site.last_added()));
  } else {
    result = site.add(kProduct, {site.input(0), site.input(1)}, product_attributes(site, is_gemm));
  }
  return alpha == 1 ? result : result * alpha;
}

// Where it spells out QGemm, it has Gemm's attributes too.
void matmul_integer(Site& site) {
  const bool is_gemm = site.flag("is_gemm");
  refuse_unless(is_byte(site.value(0).type) && is_byte(site.value(1).type),
                "an input is not int8 or uint8");
  const auto may_be_single = [&](size_t input) {
    return !site.has(input) || std::ranges::all_of(site.value(input).declared(),
                                                   [](int64_t size) { return size == 1; });
  };
  refuse_unless(may_be_single(2), "its first input has a zero point for each row");
  const std::optional<Attributes> attributes = dense_attributes(site, is_gemm);
  const auto has_fixed_zero_points = [&] {
    const Value& given = site.value(3);
    return given.count() == 1 || (given.count() == std::get<int64_t>(attributes->at("N")) &&
                                  given.count() == given.declared().back());
  };
  if (attributes && (!site.has(3) || has_fixed_zero_points()))
    return site.give(add_integer_layer(site, kDense, *attributes));
  refuse_unless(may_be_single(3),
                "its second input has a zero point for each column, and is not a constant matrix");
  site.give(site.add(kProduct, {site.input(0), site.input(1), site.optional(2), site.optional(3)},
                     product_attributes(site, is_gemm), Type::kInt32));
  site.last_added().set_encoding(kOutput, {LW_TYPE_S32, 0, 0});
}

void matmul(Site& site) {
  refuse_unless(!site.flag("transBatchA") && !site.flag("transBatchB"), "it transposes its batch");
  site.give(product(site, false));
}

void gemm(Site& site) {
  const Term result = product(site, true);
  const float beta = site.node.attribute("beta", 1.0F);
  if (!site.has(2) || beta == 0) return site.give(result);
  if (beta == 1) return site.give(result + site.input(2));
  site.give(apply(LW_STEP_MULTIPLY_ADD, {site.input(2), beta, result}));
}

void matmul_nbits(Site& site) {
  const Node& node = site.node;
  site.require_at_most(6);
  const int64_t bits = node.integer("bits", 4);
  refuse_unless(bits == 4 || bits == 8, "its weights do not have 4 or 8 bits");
  refuse_unless(!site.has(4), "it has a g_idx");
  refuse_unless(node.integer("weight_prepacked") == 0,
                "its weights are packed for another provider");
  const int64_t block = node.integer("block_size");
  refuse_unless(block >= kSmallestBlock && block <= kLargestBlock,
                "its block_size is not 32, 64, 128 or 256");
  const lw_dense_desc desc = describe_dense(node);
  require_support(lw_dense_packed_size, desc);

  const auto count_of = [&](size_t input, bool has_type, const char* reason) {
    refuse_unless(site.value(input).is_constant && has_type, reason);
    return site.value(input).count();
  };
  const int64_t blocks = (desc.input_channels + block - 1) / block;
  refuse_unless(count_of(1, site.value(1).type == Type::kUint8, "its weights are not constants") ==
                        desc.output_channels * blocks * block * bits / 8 &&
                    count_of(2, is_real(site.value(2).type), "its scales are not constants") ==
                        desc.output_channels * blocks,
                "its weights or scales have the wrong size");
  refuse_unless(!site.has(3) || count_of(3, site.value(3).type == Type::kUint8,
                                         "its zero points are not integer constants") ==
                                    desc.output_channels * ((blocks * bits + 7) / 8),
                "its zero points have the wrong size");
  const Term result =
      site.add(kDense, layer_inputs(site.real(0), {site.input(1), site.input(2), site.optional(3)}),
               node.attributes);
  site.give(site.has(5) ? result + site.real(5) : result);
}

constexpr Operator kOperators[] = {
    {"Gemm", 13, Work::kHeavy, gemm},
    {"MatMul", 13, Work::kHeavy, matmul},
    {"MatMulInteger", 10, Work::kHeavy, matmul_integer},
    {"com.microsoft.FusedMatMul", 1, Work::kHeavy, matmul},
    {"com.microsoft.MatMulNBits", 1, Work::kHeavy, matmul_nbits},
    {kDense, 1, Work::kHeavy, own_dense},
};

}  // namespace

bool is_constant_matrix(const Value& value) {
  return value.count() > 0 && value.rank() >= 2 &&
         element_count(value.declared().before(value.rank() - 2)) == 1;
}

lw_dense_desc describe_dense(const Node& node) {
  auto desc = make<lw_dense_desc>();
  desc.input_channels = node.integer("K");
  desc.output_channels = node.integer("N");
  if (const int64_t block = node.integer("block_size"); block != 0) {
    desc.quantization.source_format =
        node.integer("bits") == 8 ? LW_WEIGHTS_NBITS8 : LW_WEIGHTS_NBITS4;
    desc.quantization.block_size = static_cast<int32_t>(block);
    desc.quantization.compute =
        node.integer("accuracy_level") == 4 ? LW_COMPUTE_INT8 : LW_COMPUTE_F32;
  }
  return desc;
}

std::span<const Operator> dense_operators() { return kOperators; }

}  // namespace lanewise::onnx
