// A caller's strided tensor, checked and with its defaults filled in.
#pragma once

#include <initializer_list>

#include "api/diagnostics/call.h"
#include "api/extent.h"
#include "kernels/ops/tensor/strided_job.h"

namespace lw {

// The element types that a call takes.
struct Types {
  uint32_t bits;
  const char* names;
};
constexpr Types kOnlyF32{1 << LW_TYPE_F32, "LW_TYPE_F32"};
constexpr Types kAnyType{(2 << LW_TYPE_BOOL) - 1, "one of LW_TYPE_*"};

// An axis of size 1 has stride 0, so that it can stretch.
struct Tensor : lw_tensor {
  explicit Tensor(const char* name) : lw_tensor{}, name(name) {}

  lw_status read(const lw_tensor& given, Types types = kOnlyF32);
  lw_status read(const lw_output& given, Types types);
  // As `read`, for a tensor of the same sizes as `shape`.
  lw_status read_output(const lw_tensor& shape, const float* start, const int64_t* strides);
  // Gives it the sizes of `shape`.
  lw_status broadcast_to(const lw_tensor& shape);
  // Reads an optional tensor, and broadcasts it along all but the last axis of `shape`.
  lw_status read_rows_of(const lw_tensor& given, const lw_tensor& shape);
  lw_status check_rows() const;

  Index columns() const { return rank == 0 ? 1 : size[rank - 1]; }
  Index elements() const;
  bool is(const Tensor& other) const;
  Extent extent() const;
  TensorView view() const;

  const char* name;
  bool is_present = false;
};

// An optional array with an entry for each column of `tensor`.
Tensor by_column(const char* name, const float* data, const Tensor& tensor);

// Checks the pointers, and that `output` overlaps nothing. It may be any of the `replaceable`.
lw_status check_memory(const Tensor& output, std::initializer_list<const Tensor*> replaceable,
                       std::initializer_list<const Tensor*> others = {});

// All three have the output's sizes, or are absent.
StridedLoops loops_of(const Tensor& a, const Tensor& b, const Tensor& output);

}  // namespace lw
