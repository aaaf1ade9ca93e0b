#include "kernels/ops/gradient/strided_copy.h"

#include <algorithm>

#include "kernels/tables/gemm.h"
#include "kernels/tables/math.h"

namespace lw {
namespace {

// Drops the axes of one element, and joins those that follow each other on both sides.
std::span<CopyAxis> simplified(std::span<CopyAxis> axes) {
  size_t count = 0;
  for (const CopyAxis axis : axes) {
    if (axis.count == 1) continue;
    CopyAxis* outer = count == 0 ? nullptr : &axes[count - 1];
    if (outer != nullptr && outer->from == axis.count * axis.from &&
        outer->to == axis.count * axis.to) {
      *outer = {outer->count * axis.count, axis.from, axis.to};
    } else {
      axes[count++] = axis;
    }
  }
  return axes.first(count);
}

// Takes out the axis whose `side` has stride 1, or else the innermost.
CopyAxis take_axis(std::span<CopyAxis>& axes, Index CopyAxis::*side) {
  if (axes.empty()) return {1, 1, 1};
  const auto found = std::ranges::find(axes, 1, side);
  if (found != axes.end()) std::rotate(found, found + 1, axes.end());
  const CopyAxis taken = axes.back();
  axes = axes.first(axes.size() - 1);
  return taken;
}

struct MatrixCopy {
  void run(const float* source, float* target) const {
    if (columns.from == 1 && columns.to == 1) {
      kernels.math->copy_rows({source, rows.from}, {rows.count, columns.count, target, rows.to});
    } else if (columns.from == 1 && rows.to == 1) {
      kernels.gemm->transpose(source, rows.from, rows.count, columns.count, target, columns.to);
    } else {
      for (Index i = 0; i < rows.count; ++i) {
        for (Index j = 0; j < columns.count; ++j)
          target[i * rows.to + j * columns.to] = source[i * rows.from + j * columns.from];
      }
    }
  }

  void repeat(std::span<const CopyAxis> outer, const float* source, float* target) const {
    if (outer.empty()) return run(source, target);
    for (Index i = 0; i < outer[0].count; ++i)
      repeat(outer.subspan(1), source + i * outer[0].from, target + i * outer[0].to);
  }

  const Kernels& kernels;
  CopyAxis rows, columns;
};

}  // namespace

void copy_strided(const Kernels& kernels, const float* source, float* target,
                  std::span<CopyAxis> axes) {
  axes = simplified(axes);
  const CopyAxis columns = take_axis(axes, &CopyAxis::from);
  const CopyAxis rows = take_axis(axes, &CopyAxis::to);
  MatrixCopy{kernels, rows, columns}.repeat(axes, source, target);
}

}  // namespace lw
