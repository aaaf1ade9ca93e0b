// Nested loops over two inputs and an output, and the jobs that walk them a plane at a time.
#pragma once

#include <lanewise/tensor.h>

#include "kernels/ops/job.h"

namespace lw {

inline const float* floats_of(const lw_tensor& tensor) {
  return static_cast<const float*>(tensor.data);
}

inline Offsets advanced(const Offsets& start, const BatchAxis& loop, Index steps) {
  return {start.a + steps * loop.a, start.b + steps * loop.b, start.c + steps * loop.c};
}

// Outermost first. There are always at least two loops: the rows and columns of a plane.
class StridedLoops {
 public:
  // Adds an innermost loop.
  void add(BatchAxis loop) { axes_[count_++] = loop; }

  // Orders the loops as the output lies in memory, and joins those that step as one. The last
  // `fixed` loops stay as they are.
  void simplify(int fixed);
  // Moves an outer loop along which the first input has stride 1 to just outside the last `inner`
  // loops. False if there is none.
  bool turn_to_input(int inner);

  const BatchAxis& rows() const { return axes_[count_ - 2]; }
  const BatchAxis& columns() const { return axes_[count_ - 1]; }
  Index planes() const;
  Offsets plane_start(Index plane) const;

 private:
  int count_ = 2;
  std::array<BatchAxis, LW_MAX_RANK + 3> axes_;
};

// Each unit is part of a plane, or several small ones. None needs scratch memory.
class StridedJob : public Job {
 public:
  void run(Index unit, std::byte* scratch) const final;

 protected:
  enum class Cut { kAnywhere, kWholeRows, kSquares };

  explicit StridedJob(const StridedLoops& loops) : loops_(loops) {}
  ~StridedJob() = default;

  void cut(const Machine& machine, Cut cut, double cycles_per_element,
           Index unit_size = kUnitFloats);
  // `start` is where the rectangle's first element lies.
  virtual void run_rectangle(const Offsets& start, Index rows, Range columns) const = 0;

  StridedLoops loops_;

 private:
  Index planes_ = 0;
  Index unit_planes_ = 1;
  Index unit_rows_ = 1;
  Index unit_columns_ = 1;
};

}  // namespace lw
