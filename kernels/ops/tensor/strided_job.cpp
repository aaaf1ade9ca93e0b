#include "kernels/ops/tensor/strided_job.h"

#include "kernels/ops/tensor/streaming_jobs.h"

namespace lw {
namespace {

bool steps_as_one(const BatchAxis& outer, const BatchAxis& inner) {
  return outer.a == product(inner.a, inner.count) && outer.b == product(inner.b, inner.count) &&
         outer.c == product(inner.c, inner.count);
}

}  // namespace

void StridedLoops::simplify(int fixed) {
  const int free = count_ - fixed;
  for (int i = 1; i < free; ++i) {
    for (int j = i; j > 0 && axes_[j - 1].c < axes_[j].c; --j) std::swap(axes_[j - 1], axes_[j]);
  }
  StridedLoops joined;
  for (int i = 0; i < count_; ++i) {
    const BatchAxis& loop = axes_[i];
    if (i < free && loop.count == 1) continue;
    BatchAxis& last = joined.axes_[joined.count_ - 1];
    if (i < free && joined.count_ > 2 && steps_as_one(last, loop)) {
      last = {product(last.count, loop.count), loop.a, loop.b, loop.c};
    } else {
      joined.add(loop);
    }
  }
  *this = joined;
}

bool StridedLoops::turn_to_input(int inner) {
  for (int i = 0; i + 1 < count_; ++i) {
    if (axes_[i].a != 1) continue;
    std::rotate(&axes_[i], &axes_[i + 1], axes_.data() + count_ - inner);
    return true;
  }
  return false;
}

Index StridedLoops::planes() const {
  Index planes = 1;
  for (int i = 0; i + 2 < count_; ++i) planes = product(planes, axes_[i].count);
  return planes;
}

Offsets StridedLoops::plane_start(Index plane) const {
  Offsets offsets;
  for (int i = count_ - 3; plane > 0; --i) {
    const Index outer = plane < axes_[i].count ? 0 : plane / axes_[i].count;
    offsets = advanced(offsets, axes_[i], plane - outer * axes_[i].count);
    plane = outer;
  }
  return offsets;
}

void StridedJob::cut(const Machine& machine, Cut cut, double cycles_per_element, Index unit_size) {
  const Index rows = loops_.rows().count;
  const Index columns = loops_.columns().count;
  planes_ = loops_.planes();
  const Index floats = product(planes_, rows, columns);
  if (floats == 0) return;
  threads_ = streaming_threads(machine, static_cast<double>(floats) * cycles_per_element);
  if (cut == Cut::kSquares) {
    // Unless one side is short, and the other must make up for it.
    unit_rows_ = even_piece(rows, unit_size / std::min(columns, kTransposeSide), kPanel);
    unit_columns_ = even_piece(columns, unit_size / std::min(rows, kTransposeSide), kPanel);
  } else {
    unit_columns_ = cut == Cut::kWholeRows
                        ? columns
                        : even_piece(columns, unit_size, unit_size < kPanel ? 1 : kPanel);
    unit_rows_ = even_piece(rows, unit_size / unit_columns_);
  }
  unit_planes_ = std::max<Index>(1, unit_size / (rows * columns));
  units_ = divide_up(planes_, unit_planes_) * divide_up(rows, unit_rows_) *
           divide_up(columns, unit_columns_);
}

void StridedJob::run(Index unit, std::byte* /*scratch*/) const {
  const Index down = divide_up(loops_.rows().count, unit_rows_);
  const Index across = divide_up(loops_.columns().count, unit_columns_);
  const Range columns = piece(unit % across, unit_columns_, loops_.columns().count);
  const Range rows = piece(unit / across % down, unit_rows_, loops_.rows().count);
  const Range planes = piece(unit / across / down, unit_planes_, planes_);
  for (Index plane = planes.first; plane < planes.end(); ++plane) {
    const Offsets start = advanced(loops_.plane_start(plane), loops_.rows(), rows.first);
    run_rectangle(advanced(start, loops_.columns(), columns.first), rows.count, columns);
  }
}

}  // namespace lw
