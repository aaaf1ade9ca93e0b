// The 8-bit micro-kernel of x86's dot instructions, which broadcast A from memory.
//
// A tile's sums are done four times as soon as f32's, and many layers are only a few steps deep. So
// all that a stack of tiles shares is worked out once, and the loop down K is a single step, which
// needs no remainder and few registers for addresses.
#pragma once

#include "kernels/micro/quantized/macro_kernel.h"

LW_TIER_BEGIN

template <int kRows, int kPanels>
class BroadcastTiles {
 public:
  static void run(const QuantizedBlock& args, Index row, Index end, Index panel, Lookahead ahead) {
    const BroadcastTiles tiles(args, panel);
    ahead.address += panel * args.upcoming.stride;
    const bool is_plain = args.a.table == nullptr && args.int8.segment_count == 1 &&
                          args.initial_stride == 0 && args.depth > 0 &&
                          args.int8.bytes != nullptr && ahead.step == 0;
    if (kRows >= Int8Shapes::kHeight && is_plain) return tiles.run_plain(row, end);
    do {
      tiles.run_any(opaque(row), ahead);
      row += kRows;
    } while (kRows >= Int8Shapes::kHeight && row != end);
  }

 private:
  static constexpr int kVectors = kPanels * kPanelVectors;
  using Tile = U32[kRows][kVectors];

  LW_INLINE BroadcastTiles(const QuantizedBlock& args, Index panel)
      : args_(args), panel_(panel), b_(args.b + panel * args.b_stride), b_stride_(args.b_stride) {}

  template <bool kPrefetches>
  LW_INLINE void add(Tile& sums, const uint8_t* const (&a)[kRows], const uint8_t* b, Index k,
                     Index end, Lookahead& ahead) const {
    const Index ahead_stride = args_.upcoming.stride;
    do {
      U32 weights[kVectors];
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j)
        weights[j] =
            read<U32>(b + j / kPanelVectors * b_stride_ + j % kPanelVectors * kVectorBytes);
      LW_FOR_TILE(i, j) add_lane_dots<0>(sums[i][j], a[i] + k, weights[j]);
      if constexpr (kPrefetches) {
        LW_UNROLL
        for (int j = 0; j < kPanels; ++j) prefetch(ahead.address + j * ahead_stride);
        ahead.address = opaque(ahead.address + ahead.step);
      }
      b = opaque(b + kLineBytes);
      k = opaque(k + kDotDepth);
    } while (k != end);
  }

  // Evenly spaced rows, from bytes to bytes.
  LW_INLINE void run_plain(Index row, Index end) const {
    const Index column = panel_ * kPanel;
    const Index columns = args_.columns - column;
    const Index a_stride = args_.a.stride;
    const Index depth = args_.depth;
    const uint8_t* inputs = args_.a.start + row * a_stride;
    const uint32_t* initial = static_cast<const uint32_t*>(args_.initial) + column;
    ByteOutput bytes = *args_.int8.bytes;
    bytes.rows = {bytes.rows.start + row * bytes.rows.stride + column, bytes.rows.stride};
    bytes.scale += column;
    bytes.bias += column;
    Lookahead none{};
    for (Index left = end - row; left > 0; left -= kRows) {
      Tile sums;
      LW_FOR_TILE(i, j) sums[i][j] = pinned(read<U32>(initial + j * kLanes));
      const uint8_t* a[kRows];
      space_out(a, inputs, a_stride);
      inputs = a[kRows - 1] + a_stride;
      add<false>(sums, a, b_, 0, depth, none);
      // Or GCC keeps the range in vector registers through the loop above, and spills sums for it.
      requantize_tile(sums, *opaque(&bytes), 0, 0, columns);
      bytes.rows.start += kRows * bytes.rows.stride;
    }
  }

  LW_INLINE void run_any(Index row, Lookahead& ahead) const {
    const QuantizedTile<kRows, kPanels> tile(args_, row, panel_, ahead);
    Tile sums;
    tile.start(sums);
    const Segment* const end = args_.int8.segments + args_.int8.segment_count;
    for (const Segment* segment = args_.int8.segments; segment != end; ++segment) {
      if (segment->depth == 0) continue;
      const uint8_t* b = b_ + segment->b_row * kPanel;
      const Index k = segment->a_offset;
      if (ahead.step == 0) {
        add<false>(sums, tile.a, b, k, k + segment->depth, ahead);
      } else {
        add<true>(sums, tile.a, b, k, k + segment->depth, ahead);
      }
    }
    tile.template finish<kVectorIsPanel>(sums);
  }

  const QuantizedBlock& args_;
  Index panel_;
  const uint8_t* b_;
  Index b_stride_;
};

struct Int8BroadcastTile : Int8Shapes {
  static constexpr Index kTermsPerFetch = kDotDepth;
  // An epilogue can cut short only a tile's last vector, and a narrower tier's panel has several.
  static constexpr bool kWritesFloats = kVectorIsPanel;

  template <int kRows, int kPanels>
  static constexpr auto kMicroKernel = BroadcastTiles<kRows, kPanels>::run;
};

LW_TIER_END
