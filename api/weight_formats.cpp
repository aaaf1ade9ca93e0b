#include "kernels/ops/weight_formats.h"

#include "api/entry.h"
#include "api/extent.h"
#include "api/layer_handle.h"

int64_t lw_weight_format_count() { return std::ssize(lw::weight_formats()); }

lw_status lw_weight_format_query(int64_t format, lw_weight_format_info* info) {
  using namespace lw;
  Result<lw_weight_format_info> result;
  LW_TRY(result.open("info", info));
  LW_TRY(check_choice("format", format, lw_weight_format_count() - 1, "LW_WEIGHTS_"));
  const WeightFormat& row = weight_formats()[format];
  const bool multiplies_bytes =
      row.family == KernelFamily::kInt8 || row.family == KernelFamily::kBlockwise;
  result->name = row.name;
  result->element_type = row.element_type;
  result->kept_as = row.kept_as;
  result->compute = multiplies_bytes                     ? LW_COMPUTE_INT8
                    : row.family == KernelFamily::kInt16 ? LW_COMPUTE_INT16
                                                         : LW_COMPUTE_F32;
  result->block_size = row.block_size;
  result->max_block_size = row.max_block_size;
  result->bytes = row.bytes;
  result->has_scale_arrays = row.has_scale_arrays ? 1 : 0;
  return result.commit();
}

lw_status lw_dense_unpack(const lw_layer* layer, void* weights, size_t size) {
  using namespace lw;
  LW_REQUIRE(layer != nullptr, "layer is null");
  const Layer& packed = *layer->packed;
  LW_REQUIRE(packed.rank == 0, "layer is a %s, not a dense layer", packed.operation());
  const WeightFormat& format = *format_of(packed);
  if (format.has_scale_arrays || (!format.has_blocks() && format.pack != pack_halves)) {
    return fail(LW_UNSUPPORTED, "layer has %s weights; only f16, bf16 and GGUF's blocks unpack",
                format.name);
  }
  const Index blocks = divide_up(packed.input_channels, std::max(format.block_size, 1));
  const Index bytes = packed.output_channels * blocks * format.bytes;
  LW_REQUIRE(size == static_cast<size_t>(bytes), "size is %zu; the weights take %" PRId64 " bytes",
             size, bytes);
  const Extent target("weights", {weights, 1}, bytes, {});
  LW_TRY(target.check_pointer());
  LW_TRY(target.check_apart_from({"the layer", {&packed, 1}, packed.size, {}}));
  (format.has_blocks() ? unpack_blocks : unpack_halves)(packed, static_cast<uint8_t*>(weights));
  return LW_OK;
}
