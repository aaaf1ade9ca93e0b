#include "kernels/ops/weight_formats.h"

#include "api/entry.h"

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
