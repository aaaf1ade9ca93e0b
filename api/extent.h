// The memory that a tensor covers, and whether two tensors share any.
#pragma once

#include <lanewise/tensor.h>

#include <memory>
#include <span>

#include "dispatch/error.h"
#include "kernels/ops/sizes.h"

namespace lw {

// Where a tensor starts, and the size of each element.
struct Elements {
  Elements(const void* start, Index bytes = kFloatBytes) : start(start), bytes(bytes) {}

  const void* start;
  Index bytes;
};

// Rows of `width` elements, repeated along some axes.
class Extent {
 public:
  struct Repeat {
    Index count = 1;
    Index stride = 0;
  };

  Extent(const char* name, Elements elements, Index width, Repeat rows, Repeat inner = {1, 0},
         Repeat outer = {1, 0})
      : name_(name),
        start_(reinterpret_cast<uintptr_t>(elements.start)),
        element_bytes_(elements.bytes),
        width_(width) {
    std::construct_at(&repeats_[0], rows);
    std::construct_at(&repeats_[1], inner);
    std::construct_at(&repeats_[2], outer);
    if (width == 0 || rows.count == 0 || inner.count == 0 || outer.count == 0) return;
    span_ = width + product(rows.count - 1, rows.stride) + product(inner.count - 1, inner.stride) +
            product(outer.count - 1, outer.stride);
  }

  // Adds an axis, up to LW_MAX_RANK times.
  void repeat(Repeat axis) {
    std::construct_at(&repeats_[axes_++], axis);
    span_ = span_ == 0 || axis.count == 0 ? 0 : span_ + product(axis.count - 1, axis.stride);
  }

  lw_status check_size() const {
    LW_REQUIRE(span_ <= kMaxElements, "%s is too large: its sizes and strides overflow", name_);
    return LW_OK;
  }

  lw_status check_pointer() const {
    LW_REQUIRE(start_ != 0 || span_ == 0, "%s is null", name_);
    LW_REQUIRE((start_ & (element_bytes_ - 1)) == 0, "%s is not aligned to its %d-byte elements",
               name_, static_cast<int>(element_bytes_));
    return LW_OK;
  }

  lw_status check_apart_from(const Extent& other) const {
    LW_REQUIRE(!meets(other.start_, other.end()) || interleaves_with(other), "%s overlaps %s",
               name_, other.name_);
    return LW_OK;
  }

  lw_status check_apart_from_workspace(const void* workspace, size_t bytes) const {
    const auto start = reinterpret_cast<uintptr_t>(workspace);
    LW_REQUIRE(!meets(start, start + bytes), "workspace overlaps %s", name_);
    return LW_OK;
  }

  bool overlaps_itself() const;

 private:
  static constexpr size_t kMaxAxes = 3 + LW_MAX_RANK;

  std::span<const Repeat> repeats() const { return {repeats_, axes_}; }
  uintptr_t end() const { return start_ + static_cast<uintptr_t>(span_ * element_bytes_); }
  bool meets(uintptr_t start, uintptr_t limit) const {
    return std::max(start, start_) < std::min(limit, end());
  }
  // Whether both are different columns of one wider tensor.
  bool interleaves_with(const Extent& other) const;

  const char* name_;
  uintptr_t start_;
  Index element_bytes_;
  Index width_;
  union {  // Set only as far as `axes_`, since tiny products feel every store.
    Repeat repeats_[kMaxAxes];
  };
  size_t axes_ = 3;
  Index span_ = 0;  // From the first element to the last.
};

}  // namespace lw
