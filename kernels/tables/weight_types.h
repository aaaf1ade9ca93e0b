// How weights of fewer bits than f32 lie in a panel. Saved layers hold these numbers.
//
// A panel is a run of 64-byte lines. A line gives each of the kPanel columns one dword, which holds
// its next few terms along K:
//
//                 column 0        column 1
//     s8, u8      [k0 k1 k2 k3]   [k0 k1 k2 k3]   ...
//     s16, bf16   [k0    k1   ]   [k0    k1   ]   ...
//     u4          [k0|k4 k1|k5 k2|k6 k3|k7]       ...   (low nibble | high nibble)
//
// A line of f16 is two rows of kPanel instead, and code_fields.h has the codes of 5 and 6 bits.
// Types that come in blocks start each with a header, whose every part has an entry for each
// column:
//
//     scales | zero points or f16 minima, if any | sub-scales | sub-minima | the lines of codes
//
// Such a weight is scale * (code - zero point). By default the zero point is half the range. With
// minima, it is scale * code + minimum. A K-quant's block is cut into sub-blocks, which each have a
// byte that multiplies the scale and, if there are minima, one that multiplies minus the minimum.
// Without minima, that sub-scale is stored plus 128.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

enum class WeightType : int32_t {
  kF16,
  kBf16,
  kU4,
  kU8,
  kS8,
  kS16,
  kU4Minima,
  kU5,
  kU5Minima,
  kU4K,
  kU5K,
  kU6K,
};

struct WeightTypeTraits {
  int bits;
  bool has_blocks = false;
  bool is_decoded = false;  // To floats. Otherwise int8.h or int16.h multiplies it as it is.
  // In a block, whose scale is then an f16. If this is 0, the layer's WeightLayout says.
  int block_size = 0;
  bool has_minima = false;
  int sub_block_size = 0;
};

// By WeightType.
constexpr WeightTypeTraits kWeightTypes[] = {
    {16, false, true},
    {16, false, true},
    {4, true, true},
    {8, true, true},
    {8},
    {16},
    {4, true, true, 32, true},
    {5, true, true, 32},
    {5, true, true, 32, true},
    {4, true, true, 256, true, 32},
    {5, true, true, 256, true, 32},
    {6, true, true, 256, false, 16},
};
constexpr int kWeightTypeCount = sizeof kWeightTypes / sizeof kWeightTypes[0];

template <WeightType kType>
constexpr WeightTypeTraits kTraitsOf = kWeightTypes[static_cast<int>(kType)];

// Of a K-quant's column: its sub-scales, and then any sub-minima.
constexpr Index kSubBlockBytes = 16;

struct WeightLayout {
  WeightType type = WeightType::kF16;
  int32_t block_size = 0;
  int32_t scale_bytes = 0;       // Of one scale: 2 for f16, 4 for f32.
  int32_t zero_point_bytes = 0;  // Of one zero point: 0 or 1.
};

}  // namespace lw
