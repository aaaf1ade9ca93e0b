// Matrix products. Those with constant weights become dense layers.
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/operators/shape.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

void own_dense(Site& site) {
  const Node& node = site.node;
  site.require_reals(1, kWeights);
  const int64_t weight_rank = node.integer("weight_rank", 2);
  const int64_t least_rank = node.integer("least_rank");
  refuse_unless(weight_rank >= 2 && std::max(weight_rank, least_rank) <= INT16_MAX,
                "it has too many axes");
  site.run([=, layer = packed_layer(site), is_gemm = site.flag("is_gemm"),
            rows = node.integers("rows"),
            has_activation = node.activation().kind != LW_ACTIVATION_NONE](Run& run) {
    require(layer != nullptr, "it was not packed");
    Tensor input = run.floats(0);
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

// x times the second input.
Term product(Site& site, bool is_gemm) {
  site.require_reals(2);
  const bool transposes_a = site.flag("transA");
  const bool transposes_b = site.flag("transB");
  const float alpha = site.node.attribute("alpha", 1.0F);
  const Value& weights = site.value(1);
  Term result;
  if (transposes_a || !is_constant_matrix(weights) || (is_gemm && weights.rank() != 2)) {
    result = site.add(kProduct, {site.input(0), site.input(1)},
                      {{"transA", int64_t{transposes_a}},
                       {"transB", int64_t{transposes_b}},
                       {"is_gemm", int64_t{is_gemm}}});
  } else {
    const Sizes matrix = weights.declared().from(weights.rank() - 2);
    result = site.add(kDense, {site.input(0), Term(), site.input(1)},
                      {{"K", matrix[transposes_b ? 1 : 0]},
                       {"N", matrix[transposes_b ? 0 : 1]},
                       {"transB", Sizes{int64_t{transposes_b}}},
                       {"weight_rank", weights.rank()},
                       {"is_gemm", int64_t{is_gemm}}});
    require_support(lw_dense_packed_size, describe_dense(site.last_added()));
  }
  return alpha == 1 ? result : result * alpha;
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
  refuse_unless(node.integer("bits", 4) == 4, "its weights do not have 4 bits");
  refuse_unless(!site.has(4), "it has a g_idx");
  refuse_unless(node.integer("weight_prepacked") == 0,
                "its weights are packed for another provider");
  const int64_t block = node.integer("block_size");
  refuse_unless(block >= 32 && block <= 256, "its block_size is not 32, 64, 128 or 256");
  const lw_dense_desc desc = describe_dense(node);
  require_support(lw_dense_packed_size, desc);

  const auto count_of = [&](size_t input, bool has_type, const char* reason) {
    refuse_unless(site.value(input).is_constant && has_type, reason);
    return site.value(input).count();
  };
  const int64_t blocks = (desc.input_channels + block - 1) / block;
  refuse_unless(count_of(1, site.value(1).type == Type::kUint8, "its weights are not constants") ==
                        desc.output_channels * blocks * block / 2 &&
                    count_of(2, is_real(site.value(2).type), "its scales are not constants") ==
                        desc.output_channels * blocks,
                "its weights or scales have the wrong size");
  refuse_unless(!site.has(3) || count_of(3, site.value(3).type == Type::kUint8,
                                         "its zero points are not 4-bit constants") ==
                                    desc.output_channels * ((blocks + 1) / 2),
                "its zero points have the wrong size");
  const Term result =
      site.add(kDense, {site.real(0), Term(), site.input(1), site.input(2), site.optional(3)},
               node.attributes);
  site.give(site.has(5) ? result + site.real(5) : result);
}

constexpr Operator kOperators[] = {
    {"Gemm", 13, Work::kHeavy, gemm},
    {"MatMul", 13, Work::kHeavy, matmul},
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
    desc.quantization.source_format = LW_WEIGHTS_NBITS4;
    desc.quantization.block_size = static_cast<int32_t>(block);
    desc.quantization.compute =
        node.integer("accuracy_level") == 4 ? LW_COMPUTE_INT8 : LW_COMPUTE_F32;
  }
  return desc;
}

std::span<const Operator> dense_operators() { return kOperators; }

}  // namespace lanewise::onnx
