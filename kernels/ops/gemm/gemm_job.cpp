#include "kernels/ops/gemm/gemm_job.h"

#include "kernels/ops/epilogue.h"
#include "kernels/ops/long_sums.h"

namespace lw {

GemmJob::GemmJob(const Machine& machine, const Gemm& gemm, double cost)
    : gemm_(gemm), kernels_(*machine.kernels.gemm), grid_(gemm) {
  if (machine.threads > 1) threads_ = worthwhile_threads(machine, cost * cycles_for(machine, gemm));
}

Output GemmJob::output_at(const Rectangle& rectangle, Index column) const {
  Output output{{gemm_.c + rectangle.offsets.c + rectangle.rows.first * gemm_.c_stride + column,
                 gemm_.c_stride},
                shifted(gemm_.epilogue, rectangle.rows.first, column)};
  if (output.epilogue.residual != nullptr) output.epilogue.residual += rectangle.offsets.c;
  return output;
}

DotGemmJob::DotGemmJob(const Machine& machine, const Gemm& gemm, DotFn dot)
    : GemmJob(machine, gemm), dot_(dot) {
  kernel_ = "dot";
  if (gemm.is_empty()) return;
  const Index cached_floats = machine.caches.l2 / kFloatBytes;
  // Zen 3's own prefetcher does better for one row.
  streams_b_ = gemm.n * gemm.k > cached_floats && !(gemm.m == 1 && machine.core == Core::kZen3);
  // Each few rows of A pass over the unit's columns, which should therefore stay in L2.
  units_ =
      grid_.cut(gemm.m, 8, gemm.m <= 4 ? gemm.n : cached_floats / 4 / std::max<Index>(gemm.k, 1),
                kDotColumnStep, wanted_units());
  if (gemm.b_layout == BLayout::kRows) columns_ = reserve<float>(gemm.n * round_up(gemm.k, kPanel));
}

void DotGemmJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = grid_.at(unit);
  const Segment segment{0, 0, gemm_.k};
  DotBlock block;
  block.rows = place.rows.count;
  block.columns = place.columns.count;
  block.a.rows.start = gemm_.a + place.offsets.a + place.rows.first * gemm_.a_stride;
  block.a.rows.stride = gemm_.a_stride;
  block.a.segments = &segment;
  if (gemm_.b_layout == BLayout::kRows) {
    block.b = columns_.in(scratch);
    block.b_stride = round_up(gemm_.k, kPanel);
    kernels_.transpose(gemm_.b + place.offsets.b + place.columns.first, gemm_.b_stride, gemm_.k,
                       block.columns, columns_.in(scratch), block.b_stride);
  } else {
    block.b = gemm_.b + place.offsets.b + place.columns.first * gemm_.b_stride;
    block.b_stride = gemm_.b_stride;
  }
  block.streams_b = streams_b_;
  block.is_long = is_long_sum(gemm_.k);
  block.c = output_at(place, place.columns.first);
  dot_(block);
}

}  // namespace lw
