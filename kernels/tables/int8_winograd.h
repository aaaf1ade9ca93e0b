// Exact 8-bit 3x3 convolution by Winograd's F(4x4), in integers.
//
// Transformed inputs and weights fit 16 bits, if the weights' transform is scaled by 24 along each
// axis. The sums wrap, and end as 576 times the true ones, modulo 2^32. The 9 in that has an
// inverse, and the 64 costs six bits: so a block of channels must sum to less than 2^25.
//
// The layer keeps its plain 8-bit weights, and each call transforms them, six points at a time.
// Of each four channels, the even two make one pair of terms, and the odd two another.
#pragma once

#include "kernels/tables/quantized_gemm.h"

namespace lw {

constexpr Index kInt8WinogradSide = 6;
constexpr Index kInt8WinogradOutputs = 4;
constexpr Index kMostInt8WinogradChannels = 224;
static_assert(kMostInt8WinogradChannels * 9 * 128 * 128 < Index{1} << 25);

// Some columns of a block of channels, for one row of points.
struct Int8WinogradWeights {
  const uint8_t* b;  // At the block's first channel, in the first tap.
  Index b_stride;
  Index tap_stride;
  Index panels;
  Index channels;  // A multiple of 4.
  Index row;
  // By point, then panel, then the even pairs' lines and the odd pairs'.
  uint8_t* target;
  Index point_stride;
};

struct Int8WinogradKernels {
  // One tile's pixels, row by row, as s8 after `flip`. Each point gets its even pairs, and `odd`
  // bytes further on its odd ones, in whole vectors.
  void (*inputs)(const uint8_t* const* pixels, Index channels, uint8_t flip, uint8_t* points,
                 Index point_stride, Index odd);
  void (*weights)(const Int8WinogradWeights&);
  // For one point. A row's odd pairs start half its stride on, and the sums start from 0.
  MacroKernel multiply;
  // One tile's 16 rows of sums, which are added to rows of `initial`, `initial_stride` apart.
  void (*outputs)(const int32_t* points, Index point_stride, const int32_t* initial,
                  Index initial_stride, const SumRows& sums);
  // The time of a pair of terms, over that of four in the tier's direct product.
  double pair_cost;
};

}  // namespace lw
