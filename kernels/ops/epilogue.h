// Building an epilogue, and moving it along with its outputs.
#pragma once

#include <lanewise/activation.h>

#include <bit>

#include "kernels/tables/activation.h"

namespace lw {

// Arguments are read in the caller's floating-point mode, which may take a subnormal for zero.
inline bool is_zero(float x) { return std::bit_cast<uint32_t>(x) << 1 == 0; }

// Puts a valid activation, with its defaults filled in, into `epilogue`.
void set_activation(const lw_activation& activation, const ActivationKernels& kernels,
                    Epilogue& epilogue);

// The epilogue of the outputs from (row, column) on.
inline Epilogue shifted(Epilogue epilogue, Index row, Index column) {
  if (epilogue.scale != nullptr) epilogue.scale += column;
  if (epilogue.bias != nullptr) epilogue.bias += column;
  if (epilogue.residual != nullptr) epilogue.residual += row * epilogue.residual_stride + column;
  return epilogue;
}

}  // namespace lw
