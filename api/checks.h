// Checks of arguments that several entry points share. Each names the field that it refuses.
#pragma once

#include <lanewise/activation.h>

#include <span>

#include "dispatch/error.h"
#include "kernels/ops/sizes.h"

namespace lw {

inline lw_status check_range(const char* name, Index value, Index low, Index high = kMaxElements) {
  LW_REQUIRE(value >= low, "%s is %" PRId64 "; it must be at least %" PRId64, name, value, low);
  LW_REQUIRE(value <= high, "%s is %" PRId64 "; it must be at most %" PRId64, name, value, high);
  return LW_OK;
}

// One of the constants named `prefix`, which run from 0 to `last`. A later release may know more.
lw_status check_choice(const char* name, Index value, Index last, const char* prefix);
lw_status check_flags(uint64_t flags, uint64_t known);
// Entries from `used` on are 0. `reason` names what sets their number.
lw_status check_unused(const char* name, std::span<const int64_t> array, Index used,
                       const char* reason);

lw_status check_entry(const char* name, const int64_t* array, Index index, Index low,
                      Index high = kMaxElements);

// Gives a stride of 0 its default, which is the length of a row.
inline lw_status resolve_stride(const char* name, Index given, Index row_length, Index& stride) {
  stride = given == 0 ? row_length : given;
  LW_REQUIRE(stride >= row_length, "%s is %" PRId64 ", shorter than a row of %" PRId64, name, given,
             row_length);
  return check_range(name, stride, 0);
}

lw_status check_activation(const lw_activation& activation);

}  // namespace lw
