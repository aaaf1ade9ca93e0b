// What a caller's lw_layer points to.
#pragma once

#include <lanewise/layer.h>

#include "kernels/ops/layer.h"

// The library's allocation starts with this, and holds the packed layer too unless the caller does.
struct lw_layer {
  const lw::Layer* packed;
};
