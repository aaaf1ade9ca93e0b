// Nodes that become dense layers or matrix products.
#include "adapters/onnxruntime/match/site.h"

namespace lanewise::onnx {
namespace {

Operation dense_of(const Site& site, bool is_transposed) {
  const Sizes shape = site.static_shape(1);
  auto desc = make<lw_dense_desc>();
  desc.input_channels = shape[is_transposed ? 1 : 0];
  desc.output_channels = shape[is_transposed ? 0 : 1];
  desc.weights = site.constant<float>(1, "its weights are not float32").data();
  desc.weight_output_stride = is_transposed ? desc.input_channels : 1;
  desc.weight_input_stride = is_transposed ? 1 : desc.output_channels;
  require_support(lw_dense_packed_size, desc);
  return {Dense{desc}, site.floats(1)};
}

bool has_constant_matrix(const Site& site) {
  return site.value(1).is_constant && site.value(1).rank() == 2;
}

}  // namespace

Operation match_gemm(const Site& site) {
  const Node& node = site.node;
  const MatMul product{site.flag("transA"), site.flag("transB"), node.attribute("alpha", 1.0F),
                       node.attribute("beta", 1.0F), true};
  const std::vector<ValueId> inputs = site.floats(product.beta == 0 ? 2 : 3);
  if (product.transposes_a || !has_constant_matrix(site)) return {product, inputs};

  Operation dense = dense_of(site, product.transposes_b);
  std::get<Dense>(dense.kind).is_gemm = true;
  dense.least_rank = 2;
  const int64_t columns = std::get<Dense>(dense.kind).desc.output_channels;
  if (product.alpha != 1) dense.ending.scale.assign(columns, product.alpha);
  if (inputs.size() < 3) return dense;
  const Value& c = site.value(2);
  const bool is_bias = c.is_constant && (c.shape == Sizes{columns} || c.shape == Sizes{1, columns});
  if (!is_bias) return {product, inputs};
  for (const float bias : c.elements<float>()) dense.ending.bias.push_back(bias * product.beta);
  return dense;
}

Operation match_matmul(const Site& site) {
  return has_constant_matrix(site) ? dense_of(site, false) : Operation{MatMul{}, site.floats()};
}

Operation match_matmul_nbits(const Site& site) {
  const Node& node = site.node;
  refuse_unless(node.integer("bits", 4) == 4, "its weights do not have 4 bits");
  refuse_unless(!site.has(4), "it has a g_idx");
  const int64_t block = node.integer("block_size", 0);
  refuse_unless(block >= 32 && block <= 256, "its block_size is not 32, 64, 128 or 256");
  auto desc = make<lw_dense_desc>();
  desc.input_channels = node.integer("K", 0);
  desc.output_channels = node.integer("N", 0);
  lw_quantization& format = desc.quantization;
  format.source_format = LW_WEIGHTS_NBITS4;
  format.block_size = static_cast<int32_t>(block);
  format.compute = node.integer("accuracy_level", 0) == 4 ? LW_COMPUTE_INT8 : LW_COMPUTE_F32;
  const auto codes = site.constant<uint8_t>(1, "its weights are not constants");
  const auto scales = site.constant<float>(2, "its scales are not float32 constants");
  desc.weights = codes.data();
  format.weight_scales = scales.data();
  require_support(lw_dense_packed_size, desc);

  const int64_t blocks = (desc.input_channels + block - 1) / block;
  refuse_unless(std::ssize(codes) == desc.output_channels * blocks * block / 2 &&
                    std::ssize(scales) == desc.output_channels * blocks,
                "its weights or scales have the wrong size");
  if (site.has(3)) {
    const auto zero_points = site.constant<uint8_t>(3, "its zero points are not 4-bit constants");
    refuse_unless(std::ssize(zero_points) == desc.output_channels * ((blocks + 1) / 2),
                  "its zero points have the wrong size");
    format.weight_zero_points = zero_points.data();
  }
  Operation operation{Dense{desc}, site.floats(1)};
  operation.ending.bias = site.constant_bias(5, desc.output_channels);
  return operation;
}

}  // namespace lanewise::onnx
