#include "kernels/ops/quantized/byte_pool_job.h"

namespace lw {

BytePoolJob::BytePoolJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run), kernels_(*machine.kernels.bytes) {
  const bool is_max = layer_.algorithm == Algorithm::kMaxPool;
  kernel_ = is_max ? "max-pool-bytes" : "average-pool-bytes";
  if (run.batch == 0) return;
  const lw_encoding& from = run.input_encoding;
  const lw_encoding& to = layer_.output;
  has_table_ = is_max && (!is_same(from, to) || run.epilogue.clamps);
  if (has_table_) table_ = activation_table(machine.kernels, run.epilogue, from, to);
  slice_columns_ = even_piece(layer_.output_channels, kMaxBlockColumns, kCacheLine);
  cut(machine, divide_up(layer_.output_channels, slice_columns_), false, kInt8Cost);
}

void BytePoolJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  const Index first = slices.first * slice_columns_;
  const Index columns = std::min(slices.end() * slice_columns_, layer_.output_channels) - first;
  for (const Region& region : regions) {
    BytePool pool{};
    Index divisor = 1;
    for (Index axis = kAxes - 1, stride = run_.input_stride; axis >= 0; --axis) {
      const Span& span = *region.spans[axis];
      pool.counts[axis] = span.taps.count;
      pool.steps[axis] = span.taps.count > 1 ? steps_[axis].input_per_tap * stride : 0;
      stride *= axis > 0 ? run_.axes[axis].input : 1;
      divisor *= layer_.counts_padding != 0 ? span.padded_taps : span.taps.count;
    }
    pool.inputs = {static_cast<const uint8_t*>(run_.input) + first, run_.input_stride,
                   input_pixels_.in(scratch) + region.pixels.first};
    pool.rounding = rounding_of(run_.input_encoding);
    pool.scale = to_steps(double{run_.input_encoding.scale} / layer_.output.scale /
                          static_cast<double>(std::max<Index>(divisor, 1)));
    const StridedRows<uint8_t> outputs{static_cast<uint8_t*>(run_.output) + first,
                                       run_.output_stride,
                                       output_pixels_.in(scratch) + region.pixels.first};
    pool.outputs = {region.pixels.count, columns, outputs,
                    clamped_rounding(layer_.output, run_.epilogue)};
    (layer_.algorithm == Algorithm::kMaxPool ? kernels_.max_pool : kernels_.average_pool)(pool);
    if (has_table_)
      kernels_.lookup(table_.data(), {outputs.start, outputs.stride, outputs.table}, pool.outputs);
  }
}

}  // namespace lw
