// What a packed layer's header must satisfy for every job to stay within it. These are rules of the
// format: a change in how algorithms are chosen must not tighten them.
#pragma once

#include "kernels/ops/layer.h"

namespace lw {

// Null if the header describes a layer of `size` bytes, all of which must be readable.
const char* find_invalid_field(const Layer& layer, Index size);

// The first version of the saved format that has all that a valid header uses. Whatever else a
// later version adds, such as an algorithm or an activation, must raise this too.
uint32_t lowest_version_of(const Layer& layer);

}  // namespace lw
