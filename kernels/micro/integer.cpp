// Exact 8-bit products that read the packed weights where they lie.
#include "kernels/micro/few_columns.h"
#include "kernels/micro/quads.h"

LW_TIER_BEGIN

template <class Tile>
struct DotTerms : QuadTerms<Tile, kLineBytes> {
  // In-order cores would wait for each load, so there the loads run one vector ahead. They end just
  // past the panel, where the layer or the scratch memory goes on.
  static constexpr bool kLoadsAhead = kMultipliesByLane && kHasDots;
  static constexpr bool kMayHoldWeights = !kLoadsAhead;

  LW_INLINE explicit DotTerms(Tile& place)
      : QuadTerms<Tile, kLineBytes>(place), next(kLoadsAhead ? place.line(0, 0) : U32{}) {}

  template <int kStep>
  LW_INLINE DotOperand weights(int j) {
    if constexpr (kLoadsAhead) {
      const U32 current = next;
      next =
          loaded_now(this->tile.line((j + 1) % Tile::kVectors, kStep + (j + 1) / Tile::kVectors));
      return dot_weights(current);
    } else {
      return dot_weights(this->tile.line(j, kStep));
    }
  }

  template <int kStep>
  static LW_INLINE void add(DotSum& sum, const RowQuads& a, const DotOperand& b) {
    add_lane_dots<kStep>(sum, a, b);
  }

  U32 next;
};

struct Quads {
  static constexpr Index kTermsPerFetch = 4 * kQuad;
  static constexpr int kHeight = kHasDots ? 6 : kLanes == 4 ? 2 : 4;

  static constexpr bool has_tile(int rows, int panels) {
    if (kLanes == kPanel && kHasDots) return rows <= kHeight || (rows == 8 && panels <= 2);
    if (kLanes == kPanel) return rows <= kHeight && (panels == 1 || panels == 4);
    return rows <= kHeight && (panels == 1 || rows * panels * kPanelVectors == 8);
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    U32 sums[kRows][kVectors];
    tile.start(sums);
    add_quads(DotTerms<Tile>(tile), sums);
    tile.end(sums);
  }
};

// A row's term is the sum of its even terms times its odd ones, which paired.cpp needs.
template <class Sum>
void widen(uint8_t* a, Index a_stride, Index rows, Index depth, int32_t* row_terms) {
  I32 starts;
  LW_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) starts[lane] = lane * kQuad;
  for (Index i = 0; i < rows; ++i, a += a_stride) {
    Sum term = start_dots(U32{});
    for (Index k = 0; k < depth; k += kVectorBytes) {
      const auto left = static_cast<int32_t>(depth - k);
      const Pairs pairs = split_unsigned(read<U32>(a + k) & view<U32>(starts < left));
      write(pairs.even, a + k);
      write(pairs.odd, a + (a_stride >> 1) + k);
      add_pair_products(term, pairs.even, pairs.odd);
    }
    row_terms[i] = static_cast<int32_t>(spread_sum(end_dots(term))[0]);
  }
}

template <class Sum = DotSum>
constexpr decltype(IntegerKernels::widen) widen_if_needed() {
  if constexpr (kHasDots) {
    return nullptr;
  } else {
    return widen<Sum>;
  }
}

// One vector of channels along all the pixels. Up to kHeld lines keep their weights in registers.
template <int kHeld>
LW_INLINE void sweep_vector(const Strip& strip, const Index* offsets, Index column) {
  const Index lines = kHeld > 0 ? kHeld : strip.depth / kQuad;
  const uint8_t* b = strip.b + (column >> 4) * strip.b_stride + (column & (kPanel - 1)) * kQuad;
  const U32 initial = read<U32>(static_cast<const uint32_t*>(strip.initial) + column);
  DotOperand weights[kHeld + 1];
  Index places[kHeld + 1];
  LW_UNROLL
  for (int line = 0; line < kHeld; ++line) {
    weights[line] = dot_weights(read<U32>(b + line * kLineBytes));
    places[line] = offsets[line];
  }
  const Index a_stride = strip.a_stride;
  const Index sums_stride = strip.sums_stride;
  const uint8_t* a = strip.a + column * kQuad;
  uint32_t* sums = static_cast<uint32_t*>(strip.sums) + column;
  for (Index left = strip.rows; left > 0; --left, a += a_stride, sums += sums_stride) {
    DotSum sum = start_dots(initial);
    LW_UNROLL
    for (int line = 0; line < kHeld; ++line)
      add_dots(sum, dot_inputs(read<U32>(a + places[line])), weights[line]);
    for (Index line = kHeld; line < lines; ++line) {
      add_dots(sum, dot_inputs(read<U32>(a + offsets[line])),
               dot_weights(read<U32>(b + line * kLineBytes)));
    }
    write(end_dots(sum), sums);
  }
}

void sweep(const Strip& strip, const Index* offsets) {
  for (Index column = 0; column < strip.panels * kPanel; column += kLanes) {
    if (strip.depth == 3 * kQuad) {
      sweep_vector<3>(strip, offsets, column);
    } else {
      sweep_vector<0>(strip, offsets, column);
    }
  }
}

void sum_columns(const uint8_t* panel, Index depth, int32_t* sums) {
  const DotOperand ones = dot_inputs(splat_bytes(1));
  for (Index column = 0; column < kPanel; column += kLanes) {
    DotSum sum = start_dots(U32{});
    for (Index k = 0; k < depth; k += kQuad)
      add_dots(sum, ones, dot_weights(read<U32>(panel + k * kPanel + column * kQuad)));
    write(end_dots(sum), sums + column);
  }
}

LW_TIER_END

namespace lw {

extern constinit const IntegerKernels LW_TIER_SYMBOL(integer) = {
    .route = route_of<Quads>(kQuad),
    .few_columns = {{multiply_few_columns, 4, kLineBytes}, 8, 1, separate_columns},
    .takes_signed_inputs = kDotsSignedInputs,
    .widen = widen_if_needed(),
    .sweep = sweep,
    .sum_columns = sum_columns,
};

}  // namespace lw
