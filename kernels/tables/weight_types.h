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
// A line of f16 is two rows of kPanel instead. Types that come in blocks start each with a header:
//
//     kPanel scales | kPanel zero points, if any | the block's lines of unsigned codes
//
// Such a weight is scale * (code - zero point). By default the zero point is half the range.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

enum class WeightType : int32_t { kF16, kBf16, kU4, kU8, kS8, kS16 };

struct WeightTypeTraits {
  int bits;
  bool has_blocks;
  bool is_decoded;  // To floats. Otherwise int8.h or int16.h multiplies it as it is.
};

// By WeightType.
constexpr WeightTypeTraits kWeightTypes[] = {
    {16, false, true}, {16, false, true}, {4, true, true},
    {8, true, true},   {8, false, false}, {16, false, false},
};
constexpr int kWeightTypeCount = sizeof kWeightTypes / sizeof kWeightTypes[0];

template <WeightType kType>
constexpr WeightTypeTraits kTraitsOf = kWeightTypes[static_cast<int>(kType)];

struct WeightLayout {
  WeightType type = WeightType::kF16;
  int32_t block_size = 0;
  int32_t scale_bytes = 0;       // Of one scale: 2 for f16, 4 for f32.
  int32_t zero_point_bytes = 0;  // Of one zero point: 0 or 1.
};

}  // namespace lw
