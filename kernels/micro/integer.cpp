// Exact 8-bit products that read the packed weights where they lie.
#include "kernels/micro/few_columns.h"
#include "kernels/micro/quads.h"

LW_TIER_BEGIN

struct Quads {
  static constexpr Index kBytes = kLineBytes;
  static constexpr Index kTermsPerFetch = 4 * kQuad;
  static constexpr int kHeight = kHasDots ? 6 : kLanes == 4 ? 2 : 4;

  static constexpr bool has_tile(int rows, int panels) {
    if (kLanes == kPanel && kHasDots) return rows <= kHeight || (rows == 8 && panels <= 2);
    if (kLanes == kPanel) return rows <= kHeight && (panels == 1 || panels == 4);
    return rows <= kHeight && (panels == 1 || rows * panels * kPanelVectors == 8);
  }

  template <int kLane, int kRows, int kVectors, class Tile>
  static LW_INLINE void add(DotSum (&sums)[kRows][kVectors], const RowQuads (&a)[kRows],
                            const Tile& tile) {
    // Whichever operand takes fewer registers is held while the other streams past.
    if constexpr (kVectors <= kRows) {
      DotOperand weights[kVectors];
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) weights[j] = dot_weights(tile.line(j, kLane));
      LW_FOR_TILE(i, j) add_lane_dots<kLane>(sums[i][j], a[i], weights[j]);
    } else {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) add_column<kLane>(sums, j, a, tile.line(j, kLane));
    }
  }

  template <int kLane, int kRows, int kVectors>
  static LW_INLINE void add_column(DotSum (&sums)[kRows][kVectors], int j,
                                   const RowQuads (&a)[kRows], U32 quads) {
    const DotOperand weights = dot_weights(quads);
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) add_lane_dots<kLane>(sums[i][j], a[i], weights);
  }

  // In-order cores would wait for each load, so this is one vector ahead. It ends just past the
  // panel, where the layer or the scratch memory goes on.
  struct Ahead {
    [[maybe_unused]] static constexpr Index kBytes = kLineBytes;

    template <int kLane, int kRows, int kVectors, class Tile>
    LW_INLINE void add(DotSum (&sums)[kRows][kVectors], const RowQuads (&a)[kRows],
                       const Tile& tile) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        const U32 current = next;
        next = loaded_now(tile.line((j + 1) % kVectors, kLane + (j + 1) / kVectors));
        add_column<kLane>(sums, j, a, current);
      }
    }

    U32 next;
  };

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    U32 sums[kRows][kVectors];
    tile.start(sums);
    if constexpr (kMultipliesByLane && kHasDots) {
      add_quads(Ahead{tile.line(0, 0)}, tile, sums);
    } else {
      add_quads(Quads(), tile, sums);
    }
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
