// Exact 8-bit products that read the packed weights where they lie.
#define LW_MAY_STAY_ROLLED
#include "kernels/micro/quantized/int8_broadcast.h"
#include "kernels/micro/quantized/int8_depthwise.h"
#include "kernels/micro/quantized/int8_dot.h"
#include "kernels/micro/quantized/int8_terms.h"

LW_TIER_BEGIN

template <class Tile>
struct DotTerms : Int8Terms<Tile, kLineBytes> {
  // In-order cores would wait for each load, so there the loads run one vector ahead. They end just
  // past the panel, where the layer or the scratch memory goes on.
  static constexpr bool kLoadsAhead = kMultipliesByLane && kHasDots;
  static constexpr bool kMayHoldWeights = !kLoadsAhead;

  LW_INLINE explicit DotTerms(Tile& place)
      : Int8Terms<Tile, kLineBytes>(place), next(kLoadsAhead ? place.line(0, 0) : U32{}) {}

  template <int kStep>
  LW_INLINE DotOperand weights(int j) {
    if constexpr (kLoadsAhead) {
      const U32 current = next;
      next = pinned(this->tile.line((j + 1) % Tile::kVectors, kStep + (j + 1) / Tile::kVectors));
      return dot_weights(current);
    } else {
      return dot_weights(this->tile.line(j, kStep));
    }
  }

  template <int kStep>
  static LW_INLINE void add(DotSum& sum, const RowDwords& a, const DotOperand& b) {
    add_lane_dots<kStep>(sum, a, b);
  }

  U32 next;
};

template <class Format, class Tile>
LW_INLINE void run_dot_tile(Tile& tile) {
  U32 sums[Tile::kRows][Tile::kVectors];
  tile.start(sums);
  add_dot_sums<Format>(tile, sums);
  tile.template finish<false>(sums);
}

struct Int8Tile : Int8Shapes {
  [[maybe_unused]] static constexpr Index kTermsPerFetch = 4 * kDotDepth;

  template <class Tile, class TileSums>
  static LW_INLINE void add(Tile& tile, TileSums& sums) {
    const Segment* const end = tile.args.int8.segments + tile.args.int8.segment_count;
    for (const Segment* segment = tile.args.int8.segments; segment != end; ++segment) {
      tile.seek(segment->b_row);
      DotTerms<Tile> terms(tile);
      sum_down_k(sums, terms, segment->a_offset, opaque(segment->a_offset + segment->depth));
    }
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    run_dot_tile<Int8Tile>(tile);
  }
};

// A vector is a panel here, so nothing that a row broadcasts is used twice.
struct Int8GroupedTile : Int8GroupedShapes {
  [[maybe_unused]] static constexpr Index kTermsPerFetch = kDotDepth;

  template <class Tile, int kRows, int kVectors>
  static LW_INLINE void add(Tile& tile, DotSum (&sums)[kRows][kVectors]) {
    const QuantizedBlock& args = tile.args;
    const Index step = args.int8.a_panel_stride;
    const Segment* const end = args.int8.segments + args.int8.segment_count;
    for (const Segment* segment = args.int8.segments; segment != end; ++segment) {
      tile.seek(segment->b_row);
      Index k = segment->a_offset + (tile.first_column >> 4) * step;
      for (const Index last = k + segment->depth; k != last;
           k += kDotDepth, tile.skip(kLineBytes)) {
        Index at = k;
        LW_UNROLL
        for (int j = 0; j < kVectors; ++j, at = opaque(at + step)) {
          const DotOperand weights = dot_weights(tile.line(j, 0));
          LW_UNROLL
          for (int i = 0; i < kRows; ++i)
            add_lane_dots<0>(sums[i][j], load_row_dword(tile.a[i] + at, 0), weights);
        }
      }
    }
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    run_dot_tile<Int8GroupedTile>(tile);
  }
};

template <class Broadcasting = Int8BroadcastTile, class Other = Int8Tile>
constexpr MacroKernel gemm_kernel() {
  if constexpr (kHasDots && !kMultipliesByLane) {
    return macro_kernel_of<Broadcasting>(kDotDepth, true, Broadcasting::kWritesFloats);
  } else {
    return macro_kernel_of<Other>(kDotDepth, true);
  }
}

template <class Format = Int8GroupedTile>
constexpr MacroKernel grouped_if_needed() {
  if constexpr (kHasDots && kVectorIsPanel) {
    return macro_kernel_of<Format>(kDotDepth, true);
  } else {
    return {};
  }
}

// A row's term is the sum of its even terms times its odd ones, which int8_inner_product.cpp needs.
template <class Sum>
void widen(uint8_t* a, Index a_stride, Index rows, Index depth, int32_t* row_terms) {
  I32 starts;
  LW_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) starts[lane] = lane * kDotDepth;
  for (Index i = 0; i < rows; ++i, a += a_stride) {
    Sum term = start_dots(U32{});
    for (Index k = 0; k < depth; k += kVectorBytes) {
      const auto left = static_cast<int32_t>(depth - k);
      const Pairs pairs = split_unsigned(read<U32>(a + k) & view<U32>(starts < left));
      write(pairs.even, a + k);
      write(pairs.odd, a + (a_stride >> 1) + k);
      add_pair_products(term, pairs.even, pairs.odd);
    }
    if (row_terms != nullptr) row_terms[i] = static_cast<int32_t>(spread_sum(end_dots(term))[0]);
  }
}

template <class Sum = DotSum>
constexpr decltype(Int8Kernels::widen) widen_if_needed() {
  if constexpr (kHasDots) {
    return nullptr;
  } else {
    return widen<Sum>;
  }
}

void sum_columns(const uint8_t* panel, Index depth, int32_t* sums) {
  constexpr int kChains = 4;
  const DotOperand ones = dot_inputs(splat_bytes(1));
  for (Index column = 0; column < kPanel; column += kLanes) {
    const uint8_t* line = panel + column * kDotDepth;
    DotSum chains[kChains];
    LW_UNROLL
    for (DotSum& chain : chains) chain = start_dots(U32{});
    for (Index k = 0; k < depth; k += kChains * kDotDepth, line += kChains * kLineBytes) {
      LW_UNROLL
      for (int i = 0; i < kChains; ++i) {
        if (k + i * kDotDepth < depth)
          add_dots(chains[i], ones, dot_weights(read<U32>(line + i * kLineBytes)));
      }
    }
    U32 total{};
    LW_UNROLL
    for (const DotSum& chain : chains) total += end_dots(chain);
    write(total, sums + column);
  }
}

LW_TIER_END

namespace lw {

extern constinit const Int8Kernels LW_TIER_SYMBOL(int8) = {
    .gemm = gemm_kernel(),
    .few_columns = {"int8-dot",
                    {multiply_few_columns, 4, kLineBytes},
                    kFewestInt8DotRows,
                    1,
                    separate_columns},
    .takes_signed_inputs = kDotsSignedInputs,
    .widen = widen_if_needed(),
    .grouped = grouped_if_needed(),
    .depthwise = depthwise,
    .band_rows = kBandRows,
    .sum_columns = sum_columns,
};

}  // namespace lw
