// The one tile for all blocks of codes, packed or unpacked.
//
// The integer sums of one group are in registers. The float totals are too where there is room, and
// otherwise stay in memory, since they are touched only once a group.
#pragma once

#include "kernels/micro/quantized/input_groups.h"
#include "kernels/micro/register_tile.h"
#include "kernels/tables/blockwise.h"

LW_TIER_BEGIN

// All that tells one type from another, once its codes are bytes.
struct Arithmetic {
  int planes;
  bool has_minima;
  bool has_halves;  // Each half of a group has its own scale.
};

template <WeightType kType>
constexpr Arithmetic kArithmeticOf{planes_for(kTraitsOf<kType>.bits), kTraitsOf<kType>.has_minima,
                                   kTraitsOf<kType>.sub_block_size == kBlockDepth / 2};

// `Blocks` is like PackedBlocks, and has look_ahead() too.
template <Arithmetic kArithmetic, int kRows, int kVectors, class Blocks>
class BlockwiseTile {
 public:
  using Group = InputGroup<kArithmetic.planes>;

  // Each group of A lies `a_step` after the one before.
  static LW_INLINE void run(const Group* a, Index a_step, Index groups, Blocks& b,
                            const BlockwiseSums& sums) {
    F32 room[kRows][kVectors];
    const auto totals = kHoldsTotals ? room : opaque(+room);
    if (sums.initial == nullptr) {
      LW_FOR_TILE(i, j) totals[i][j] = zero();
    } else {
      LW_FOR_TILE(i, j) totals[i][j] = load(sums.initial + i * sums.initial_stride + j * kLanes);
    }
    const Group* end = a + groups * a_step;
    do {
      b.start_group();
      b.look_ahead();
      add_part<0>(a, b, totals);
      if constexpr (kArithmetic.has_halves) add_part<1>(a, b, totals);
      b.end_group();
      a = opaque(a + a_step);
    } while (a != end);
    LW_FOR_TILE(i, j) store(totals[i][j], sums.start + i * sums.stride + j * kLanes);
  }

 private:
  static constexpr int kPlanes = kArithmetic.planes;
  static constexpr int kSumRows = kRows * kPlanes;
  static constexpr bool kHoldsTotals =
      (kSumRows * sizeof(CodeSum) / sizeof(U32) + kRows) * kVectors + 8 <= kRegisters;

  template <int kFirstStep>
  struct Terms {
    static constexpr bool kMayHoldWeights = true;

    template <int kStep>
    LW_INLINE U32 weights(int j) const {
      return b.template codes<kFirstStep + kStep>(j);
    }
    template <int kStep>
    static LW_INLINE void add(CodeSum& sum, const BlockDwords& a, U32 codes) {
      add_code_products<kStep>(sum, a, codes);
    }
    template <int kStep, int kSteps>
    LW_INLINE void advance() {}

    const Blocks& b;
  };

  template <int kHalf>
  static LW_INLINE void add_half(const Group* a, const Blocks& b,
                                 CodeSum (&sums)[kSumRows][kVectors]) {
    BlockDwords inputs[kSumRows];
    LW_UNROLL
    for (int i = 0; i < kSumRows; ++i) {
      const int8_t* values = a[i / kPlanes].values[i % kPlanes] + kHalf * kBlockDepth / 2;
      inputs[i] = load_block_dwords(reinterpret_cast<const uint8_t*>(values));
    }
    Terms<kHalf * kGroupSteps / 2> terms{b};
    add_steps<kGroupSteps / 2>(sums, inputs, terms);
  }

  // The exact sums of a group, or of one half of it.
  template <int kPart>
  static LW_INLINE void sum_codes(const Group* a, const Blocks& b, F32 (&exact)[kRows][kVectors]) {
    CodeSum sums[kSumRows][kVectors];
    LW_UNROLL
    for (int i = 0; i < kSumRows; ++i) {
      const U32 start = pinned(splat_bits(a[i / kPlanes].starts[kPart + i % kPlanes]));
      LW_UNROLL
      for (CodeSum& sum : sums[i]) sum = start_codes(start);
    }
    add_half<kPart>(a, b, sums);
    if constexpr (!kArithmetic.has_halves) add_half<1>(a, b, sums);
    LW_FOR_TILE(i, j) {
      U32 sum = end_codes(sums[i * kPlanes][j]);
      if constexpr (kPlanes == 2) sum += end_codes(sums[i * kPlanes + 1][j]) << 4;
      exact[i][j] = to_float(sum);
    }
  }

  template <int kPart>
  static LW_INLINE void add_part(const Group* a, const Blocks& b, F32 (*totals)[kVectors]) {
    F32 exact[kRows][kVectors];
    sum_codes<kPart>(a, b, exact);
    if constexpr (!kArithmetic.has_minima && !kArithmetic.has_halves) {
      if (__builtin_expect(b.has_zero_points(), 0)) {
        LW_FOR_TILE(i, j) exact[i][j] = mul_add(splat(a[i].sum), b.shift(j), exact[i][j]);
      }
    }
    F32 scales[kVectors], middles[kVectors];
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      scales[j] = b.scale(j, kPart);
      if constexpr (kArithmetic.has_minima) middles[j] = b.middle(j);
    }
    LW_FOR_TILE(i, j) {
      const F32 scale = splat(a[i].scale);
      if constexpr (kArithmetic.has_minima) {
        const F32 sum = mul_add(splat(a[i].sum), middles[j], exact[i][j] * scales[j]);
        accumulate(totals[i][j], scale, sum);
      } else {
        accumulate(totals[i][j], scales[j], exact[i][j] * scale);
      }
    }
  }

  static LW_INLINE void accumulate(F32& total, F32 a, F32 b) {
    if constexpr (kHoldsTotals) {
      add_product(total, a, b);
    } else {
      total = mul_add(a, b, total);
    }
  }
};

LW_TIER_END
