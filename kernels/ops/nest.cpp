#include "kernels/ops/nest.h"

#include "kernels/ops/streaming_jobs.h"

namespace lw {
namespace {

bool steps_as_one(const BatchAxis& outer, const BatchAxis& inner) {
  return outer.a == product(inner.a, inner.count) && outer.b == product(inner.b, inner.count) &&
         outer.c == product(inner.c, inner.count);
}

void advance(Offsets& offsets, const BatchAxis& loop, Index steps) {
  offsets = {offsets.a + steps * loop.a, offsets.b + steps * loop.b, offsets.c + steps * loop.c};
}

}  // namespace

void Nest::simplify(int fixed) {
  const int free = count_ - fixed;
  for (int i = 1; i < free; ++i) {
    for (int j = i; j > 0 && loops_[j - 1].c < loops_[j].c; --j)
      std::swap(loops_[j - 1], loops_[j]);
  }
  Nest joined;
  for (int i = 0; i < count_; ++i) {
    const BatchAxis& loop = loops_[i];
    if (i < free && loop.count == 1) continue;
    BatchAxis& last = joined.loops_[joined.count_ - 1];
    if (i < free && joined.count_ > 2 && steps_as_one(last, loop)) {
      last = {product(last.count, loop.count), loop.a, loop.b, loop.c};
    } else {
      joined.add(loop);
    }
  }
  *this = joined;
}

bool Nest::turn_to_input() {
  for (int i = 0; i + 1 < count_; ++i) {
    if (loops_[i].a != 1) continue;
    std::rotate(&loops_[i], &loops_[i + 1], &loops_[count_ - 1]);
    return true;
  }
  return false;
}

Index Nest::planes() const {
  Index planes = 1;
  for (int i = 0; i + 2 < count_; ++i) planes = product(planes, loops_[i].count);
  return planes;
}

Offsets Nest::plane_start(Index plane) const {
  Offsets offsets;
  for (int i = count_ - 3; plane > 0; --i) {
    const Index outer = plane < loops_[i].count ? 0 : plane / loops_[i].count;
    advance(offsets, loops_[i], plane - outer * loops_[i].count);
    plane = outer;
  }
  return offsets;
}

void PlaneJob::cut(const Machine& machine, Cut cut, double cycles_per_element) {
  const Index rows = nest_.rows().count;
  const Index columns = nest_.columns().count;
  planes_ = nest_.planes();
  const Index floats = product(planes_, rows, columns);
  if (floats == 0) return;
  threads_ = streaming_threads(machine, static_cast<double>(floats) * cycles_per_element);
  if (cut == Cut::kSquares) {
    // Unless one side is short, and the other must make up for it.
    constexpr Index kSide = 64;
    unit_rows_ = even_piece(rows, kUnitFloats / std::min(columns, kSide), kPanel);
    unit_columns_ = even_piece(columns, kUnitFloats / std::min(rows, kSide), kPanel);
  } else {
    unit_columns_ = cut == Cut::kWholeRows ? columns : even_piece(columns, kUnitFloats, kPanel);
    unit_rows_ = even_piece(rows, kUnitFloats / unit_columns_);
  }
  unit_planes_ = std::max<Index>(1, kUnitFloats / (rows * columns));
  units_ = divide_up(planes_, unit_planes_) * divide_up(rows, unit_rows_) *
           divide_up(columns, unit_columns_);
}

void PlaneJob::run(Index unit, std::byte* /*scratch*/) const {
  const Index down = divide_up(nest_.rows().count, unit_rows_);
  const Index across = divide_up(nest_.columns().count, unit_columns_);
  const Range columns = piece(unit % across, unit_columns_, nest_.columns().count);
  const Range rows = piece(unit / across % down, unit_rows_, nest_.rows().count);
  const Range planes = piece(unit / across / down, unit_planes_, planes_);
  for (Index plane = planes.first; plane < planes.end(); ++plane) {
    Offsets start = nest_.plane_start(plane);
    advance(start, nest_.rows(), rows.first);
    advance(start, nest_.columns(), columns.first);
    run_rectangle(start, rows.count, columns);
  }
}

}  // namespace lw
