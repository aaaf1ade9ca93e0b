// Moves weights, or their gradients, between the caller's order and the kernels'.
#pragma once

#include <span>

#include "kernels/tables/tier.h"

namespace lw {

struct CopyAxis {
  Index count;
  Index from;  // Its stride in the source,
  Index to;    // and in the target, where it may be negative.
};

// The axes run from the outermost, and are overwritten. It uses vectors if each side has an axis of
// stride 1.
void copy_strided(const Kernels& kernels, const float* source, float* target,
                  std::span<CopyAxis> axes);

}  // namespace lw
