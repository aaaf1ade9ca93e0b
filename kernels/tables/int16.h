// Products in 16-bit fixed point, of which x86 does twice as many as of floats in one instruction.
//
// K is cut into blocks. Each block of a row of A, and of a column of B, is 16-bit codes and one f32
// scale, chosen so that the block's sum of products cannot overflow 32 bits (bits.h). That sum is
// therefore exact on every tier. Then
//
//     total = (sum * B's scale) * A's scale + total
//
// A pair of codes is as large as a float, so both operands are addressed as gemm.h's are, in
// dwords. A segment is one block. Its depth counts pairs, and its scales come next:
//
//     a row of A     | k0 k1 | k2 k3 | ... | scale |       the next block starts a cache line
//
//     a panel of B     column 0  column 1        column 15
//                    | k0 k1   | k0 k1   | ... | k0 k1   |
//                    | k2 k3   | k2 k3   | ... | k2 k3   |
//                      ...
//                    | scale   | scale   | ... | scale   |  the next block follows at once
#pragma once

#include "kernels/tables/gemm.h"

namespace lw {

// Turns each `block` columns of each row into codes and a scale, which is NaN if any of them is not
// finite. The last block may be shorter. Blocks start `block / 2 + kPanel` dwords apart, and each
// may be written up to the end of the cache line that holds its scale.
using ToInt16Fn = void (*)(const Matrix& source, Index block, float* target, Index target_stride);

struct Int16Kernels {
  Index tile_rows;
  // B is packed, and each segment's depth is a multiple of kInt16Granule / 2. A block without
  // segments must finish.
  void (*multiply)(const GemmBlock&);
  // They bound the codes' norm, the largest of them, and their sum.
  ToInt16Fn convert;
  ToInt16Fn convert_values;
  ToInt16Fn convert_weights;
  // Makes the lines of B's panels from rows of codes, each of which is one k. It reads whole
  // panels.
  void (*pair_rows)(const Matrix& codes, float* target, Index panel_stride);
};

}  // namespace lw
