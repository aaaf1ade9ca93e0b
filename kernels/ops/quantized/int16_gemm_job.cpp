#include "kernels/ops/quantized/int16_gemm_job.h"

namespace lw {

Int16GemmJob::Int16GemmJob(const Machine& machine, const Gemm& gemm)
    : GemmJob(machine, gemm, kInt16Cost), int16_(*machine.kernels.int16), blocks_(gemm.k) {
  kernel_ = "int16";
  if (gemm.is_empty()) return;
  const Index l2 = machine.caches.l2;
  // One row of tiles reads B only once, so needs no blocks.
  const Index budget = gemm.m <= int16_.tile_rows ? kMaxElements : block_budget(l2);
  const Index column_bytes = blocks_.size() * Index{sizeof(int16_t)};
  const Index most_blocks =
      budget / (column_bytes * std::min(round_up(gemm.n, kPanel), kColumnStep));
  stage_blocks_ = even_piece(blocks_.count(), std::min(most_blocks, kMostInt16Blocks));
  block_columns_ = even_piece(gemm.n, budget / (column_bytes * stage_blocks_), kColumnStep);
  const bool has_stages = stage_blocks_ < blocks_.count();
  prefetches_b_ = has_stages || block_columns_ < gemm.n || gemm.m <= 2 * int16_.tile_rows;

  // If B stays in L2, a few rows at a time can stay in L1.
  const Index row_bytes = blocks_.row_stride(stage_blocks_) * kFloatBytes;
  const Index room = prefetches_b_ ? block_budget(l2) : machine.caches.l1 / 2;
  Index bands = divide_up(gemm.m, std::clamp(room / row_bytes, kFewestInt16Rows, kMostUnitRows));
  // Threads that take rows of their own convert nothing twice, and find them where they left them.
  bands = std::max(bands, std::min(round_up(bands, threads_), gemm.m / kFewestInt16OwnRows));
  const Index rows = round_up(divide_up(gemm.m, bands), int16_.tile_rows);
  const Index columns = has_stages ? kMaxPartialFloats / 2 / rows : gemm.n;
  const Index worthwhile = bands * divide_up(gemm.n, kFewestInt16Columns);
  units_ = grid_.cut(rows, int16_.tile_rows, columns, kColumnStep,
                     std::min(wanted_units(), round_up(worthwhile, threads_)));
  block_columns_ = std::min(block_columns_, grid_.columns());
  prefetches_a_ = gemm.m * gemm.k * kFloatBytes > block_budget(l2);
  prefetches_c_ = gemm.m * gemm.n * kFloatBytes > block_budget(l2);

  const Index unit_rows = std::min(grid_.rows(), gemm.m);
  segments_ = reserve<Segment>(stage_blocks_);
  codes_ = reserve<float>(unit_rows * blocks_.row_stride(stage_blocks_));
  if (has_stages) partial_ = reserve<float>(unit_rows * round_up(grid_.columns(), block_columns_));
}

void Int16GemmJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = grid_.at(unit);
  Index stage = 0;
  do {
    run_stage(place, piece(stage, stage_blocks_, blocks_.count()), scratch);
  } while (++stage * stage_blocks_ < blocks_.count());
}

void Int16GemmJob::run_stage(const Rectangle& place, Range blocks, std::byte* scratch) const {
  const Range terms = blocks_.terms_of(blocks);
  const Index stride = blocks_.row_stride(stage_blocks_);
  const Matrix inputs{gemm_.a + place.rows.first * gemm_.a_stride + terms.first, place.rows.count,
                      terms.count, gemm_.a_stride};
  int16_.convert(inputs, blocks_.size(), codes_.in(scratch), stride);
  blocks_.list(blocks, segments_.in(scratch));

  GemmBlock block{};
  block.rows = place.rows.count;
  block.a = {{codes_.in(scratch), stride}, segments_.in(scratch), blocks.count};
  block.b_stride = gemm_.b_stride;
  block.partial = {partial_.in(scratch), block_columns_, blocks.first > 0,
                   blocks.end() == blocks_.count()};
  block.prefetches.c = prefetches_c_ && block.partial.finishes;
  const auto weights_at = [&](Index first_block, Index column) {
    return gemm_.b + column / kPanel * gemm_.b_stride + blocks_.segment(first_block).b_row * kPanel;
  };
  for (Index column = place.columns.first; column < place.columns.end(); column += block_columns_) {
    block.columns = std::min(block_columns_, place.columns.end() - column);
    block.b = weights_at(0, column);
    block.c = output_at(place, column);
    const bool is_last = column + block.columns == place.columns.end();
    if (prefetches_b_) {
      block.prefetches.next_b =
          is_last ? weights_at(block.partial.finishes ? 0 : blocks.end(), place.columns.first)
                  : weights_at(blocks.first, column + block.columns);
    }
    const Index rows_left = std::min(gemm_.m - place.rows.end(), place.rows.count);
    if (prefetches_a_ && !prefetches_b_ && rows_left > 0)
      block.prefetches.upcoming = {inputs.start + inputs.rows * inputs.stride, rows_left,
                                   inputs.columns, inputs.stride};
    int16_.multiply(block);
    if (stage_blocks_ < blocks_.count()) block.partial.start += block.rows * block_columns_;
  }
}

}  // namespace lw
