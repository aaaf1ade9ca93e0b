#include "kernels/ops/gemm.h"

#include "kernels/ops/epilogue.h"

namespace lw {

double Gemm::cycles(const Machine& machine) const {
  const auto rows = static_cast<double>(m);
  const auto columns = static_cast<double>(n);
  const auto depth = static_cast<double>(k);
  return static_cast<double>(matrices()) *
         cycles_for(machine, rows * columns * depth, (rows + columns) * depth + rows * columns);
}

GemmJob::GemmJob(const Machine& machine, const Gemm& gemm)
    : gemm_(gemm), kernels_(*machine.kernels.product) {
  if (machine.threads > 1) threads_ = worthwhile_threads(machine, gemm.cycles(machine));
}

void GemmJob::cut(Index rows, Index row_step, Index columns, Index column_step) {
  const auto count_units = [&] {
    unit_rows_ = even_piece(gemm_.m, rows, row_step);
    unit_columns_ = even_piece(gemm_.n, columns, column_step);
    row_units_ = divide_up(gemm_.m, unit_rows_);
    column_units_ = divide_up(gemm_.n, unit_columns_);
    units_ = gemm_.matrices() * row_units_ * column_units_;
  };
  // Halving the longer side keeps rectangles square, which moves the fewest bytes for their work.
  for (count_units(); units_ < wanted_units(); count_units()) {
    const bool rows_divide = unit_rows_ > row_step;
    const bool columns_divide = unit_columns_ > column_step;
    if (columns_divide && (!rows_divide || 2 * unit_columns_ >= unit_rows_)) {
      columns = round_up(unit_columns_ / 2, column_step);
    } else if (rows_divide) {
      rows = round_up(unit_rows_ / 2, row_step);
    } else {
      break;
    }
  }
}

GemmJob::Rectangle GemmJob::rectangle(Index unit) const {
  if (units_ == 1) return {{0, gemm_.m}, {0, gemm_.n}, gemm_.a, gemm_.b, 0};
  const Index row_unit = unit / column_units_;
  const Index matrix = row_unit / row_units_;
  const Index outer = matrix / gemm_.batch[1].count;
  const Index inner = matrix % gemm_.batch[1].count;
  const auto& [first, second] = gemm_.batch;
  return {.rows = piece(row_unit % row_units_, unit_rows_, gemm_.m),
          .columns = piece(unit % column_units_, unit_columns_, gemm_.n),
          .a = gemm_.a + outer * first.a + inner * second.a,
          .b = gemm_.b + outer * first.b + inner * second.b,
          .c_offset = outer * first.c + inner * second.c};
}

void GemmJob::aim_at_outputs(const Rectangle& rectangle, Index column, Block& block) const {
  block.c = gemm_.c + rectangle.c_offset + rectangle.rows.first * gemm_.c_stride + column;
  block.c_stride = gemm_.c_stride;
  block.epilogue = shifted(gemm_.epilogue, rectangle.rows.first, column);
  if (block.epilogue.residual != nullptr) block.epilogue.residual += rectangle.c_offset;
}

DotGemmJob::DotGemmJob(const Machine& machine, const Gemm& gemm, BlockFn dot)
    : GemmJob(machine, gemm), dot_(dot) {
  kernel_ = "dot";
  if (gemm.is_empty()) return;
  const Index cached_floats = machine.caches.l2 / kFloatBytes;
  streams_b_ = gemm.n * gemm.k > cached_floats;
  // Each few rows of A pass over the unit's columns, which should therefore stay in L2.
  constexpr Index kColumnStep = 24;
  cut(gemm.m, 8, gemm.m <= 4 ? gemm.n : cached_floats / 4 / std::max<Index>(gemm.k, 1),
      kColumnStep);
  if (gemm.b_layout == BLayout::kRows) columns_ = reserve<float>(gemm.n * round_up(gemm.k, kPanel));
}

void DotGemmJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = rectangle(unit);
  const Segment segment{0, 0, gemm_.k};
  Block block{};
  block.rows = place.rows.count;
  block.columns = place.columns.count;
  block.a = place.a + place.rows.first * gemm_.a_stride;
  block.a_stride = gemm_.a_stride;
  block.segments = &segment;
  if (gemm_.b_layout == BLayout::kRows) {
    block.b = columns_.in(scratch);
    block.b_stride = round_up(gemm_.k, kPanel);
    kernels_.transpose(place.b + place.columns.first, gemm_.b_stride, gemm_.k, block.columns,
                       columns_.in(scratch), block.b_stride);
  } else {
    block.b = place.b + place.columns.first * gemm_.b_stride;
    block.b_stride = gemm_.b_stride;
  }
  if (streams_b_) block.b_next = block.b;
  aim_at_outputs(place, place.columns.first, block);
  dot_(block);
}

}  // namespace lw
