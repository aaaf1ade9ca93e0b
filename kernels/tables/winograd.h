// The transforms of Winograd convolution. Its products are those of gemm.h.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

constexpr Index kMostWinogradPoints = 36;

// The transforms of one tile of F(n x n, 3 x 3), whose (n + 2)^2 points lie `point_stride` apart in
// rows of whole panels. Pixels are listed row by row.
struct WinogradTransforms {
  void (*input)(const float* const* pixels, Index channels, float* points, Index point_stride);
  void (*output)(const float* points, Index point_stride, Index channels, float* const* pixels,
                 const float* const* residuals, const Epilogue& epilogue);
};

struct WinogradKernels {
  WinogradTransforms two;
  WinogradTransforms four;
};

}  // namespace lw
