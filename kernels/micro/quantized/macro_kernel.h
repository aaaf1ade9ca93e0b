// The macro-kernel that covers a block with tiles, for any type of weights.
//
// A format gives kHeight, the rows of its main tile; has_tile(rows, panels); kTermsPerFetch, the
// depth of one turn of its loop, in which it looks ahead once; and run(tile), which sums one tile,
// or else a kMicroKernel of its own.
#pragma once

#include "kernels/micro/quantized/requantize.h"
#include "kernels/micro/sums.h"

LW_TIER_BEGIN

// A tile's place in its operands as it walks down K.
template <int kTileRows, int kPanels>
class QuantizedTile {
 public:
  static constexpr int kRows = kTileRows;
  static constexpr int kVectors = kPanels * kPanelVectors;

  LW_INLINE QuantizedTile(const QuantizedBlock& whole, Index row, Index panel, Lookahead ahead)
      : args(whole),
        first_row(row),
        first_column(panel * kPanel),
        b_(whole.b + panel * whole.b_stride),
        b_stride_(whole.b_stride),
        ahead_{ahead.address + panel * whole.upcoming.stride, ahead.step} {
    find_rows(a, whole.a, row);
  }

  // Where vector j's columns start, if each takes `width` bytes from `offset` on.
  LW_INLINE const uint8_t* b(int j, Index offset = 0, Index width = 4) const {
    return b_ + j / kPanelVectors * b_stride_ + offset + j % kPanelVectors * kLanes * width;
  }
  LW_INLINE U32 line(int j, int index) const { return read<U32>(b(j, index * kLineBytes)); }
  LW_INLINE void skip(Index bytes) { b_ = opaque(b_ + bytes); }

  // To term k of 8-bit weights.
  LW_INLINE void seek(Index k) {
    b_ = opaque(args.b + (first_column >> 4) * b_stride_ + k * kPanel);
  }

  template <bool kIntoL2 = false>
  LW_INLINE void look_ahead() {
    ahead_.template fetch<kPanels, kIntoL2>(args.upcoming.stride);
  }

  LW_INLINE void find_initial(const uint32_t* (&rows)[kRows]) const {
    const auto* start = static_cast<const uint32_t*>(args.initial);
    space_out(rows, start + first_row * args.initial_stride + first_column, args.initial_stride);
  }
  LW_INLINE void find_sums(uint32_t* (&rows)[kRows]) const {
    auto* start = static_cast<uint32_t*>(args.sums);
    space_out(rows, start + first_row * args.sums_stride + first_column, args.sums_stride);
  }

  LW_INLINE void start(U32 (&sums)[kRows][kVectors]) const {
    const uint32_t* rows[kRows];
    find_initial(rows);
    LW_FOR_TILE(i, j) sums[i][j] = read<U32>(rows[i] + j * kLanes);
  }
  LW_INLINE void end(const U32 (&sums)[kRows][kVectors]) const {
    uint32_t* rows[kRows];
    find_sums(rows);
    LW_FOR_TILE(i, j) write(sums[i][j], rows[i] + j * kLanes);
  }

  // For int32 sums, which the block may want as outputs.
  template <bool kWritesFloats>
  LW_INLINE void finish(U32 (&sums)[kRows][kVectors]) const {
    const Index columns = args.columns - first_column;
    if (args.int8.bytes != nullptr)
      return requantize_tile(sums, *args.int8.bytes, first_row, first_column, columns);
    if (!kWritesFloats || args.int8.floats == nullptr) return end(sums);
    Sums<kRows, kVectors> values;
    LW_FOR_TILE(i, j) values.at[i][j] = to_float(sums[i][j]);
    if (args.int8.row_scales != nullptr) {
      LW_FOR_TILE(i, j)
      values.at[i][j] = values.at[i][j] * splat(args.int8.row_scales[first_row + i]);
    }
    values.finish(args.int8.floats->epilogue, OutputRows{*args.int8.floats, first_row},
                  first_column, smaller(kLanes, columns - (kVectors - 1) * kLanes));
  }

  const QuantizedBlock& args;
  const Index first_row;
  const Index first_column;
  const uint8_t* a[kRows];

 private:
  const uint8_t* b_;
  Index b_stride_;
  Lookahead ahead_;
};

// Tiles down the rows from `row` to `end`.
template <class Format, int kRows, int kPanels>
void micro_kernel(const QuantizedBlock& args, Index row, Index end, Index panel, Lookahead ahead) {
  do {
    QuantizedTile<kRows, kPanels> tile(args, opaque(row), panel, ahead);
    Format::template run<kRows, kPanels * kPanelVectors>(tile);
    row += kRows;
  } while (kRows >= Format::kHeight && row != end);
}

template <class Format, int kRows, int kPanels>
constexpr auto micro_kernel_of() {
  if constexpr (requires { Format::template kMicroKernel<kRows, kPanels>; }) {
    return Format::template kMicroKernel<kRows, kPanels>;
  } else {
    return micro_kernel<Format, kRows, kPanels>;
  }
}

template <class Format>
struct QuantizedShapes {
  using Function = void (*)(const QuantizedBlock&, Index, Index, Index, Lookahead);
  static constexpr int kMaxWidth = kMaxTilePanels;
  static constexpr bool has(int rows, int panels) { return Format::has_tile(rows, panels); }

  template <int kRows, int kPanels>
  static constexpr Function kFunction = micro_kernel_of<Format, kRows, kPanels>();
};

template <class Format>
void macro_kernel(const QuantizedBlock& args) {
  constexpr const auto& kShapes = kTiles<QuantizedShapes<Format>>;
  constexpr Index kTallest = kShapes.height[kMaxTileRows];
  const Index height = args.panels <= kShapes.widest(kTallest) ? kTallest : Format::kHeight;
  const PrefetchPlan& upcoming = args.upcoming;
  Lookahead ahead{upcoming.address, 0};
  if (upcoming.passes > 0) {
    const Index steps = (args.depth + Format::kTermsPerFetch - 1) / Format::kTermsPerFetch;
    ahead.step = (upcoming.bytes + steps - 1) / steps;
  }
  for (Index row = 0, pass = 0; row < args.rows; ++pass, ahead.address += upcoming.bytes) {
    if (pass == upcoming.passes) ahead.step = 0;
    const Index left = args.rows - row;
    // Sharing out the last rows evenly helps only if there is a tile for each share.
    const Index share = even_share(left, height);
    const Index count =
        kShapes.height[kShapes.height[share] == share ? share : smaller(left, height)];
    const bool stacks = count == height && ahead.step == 0 && args.depth <= kMostStackedDepth;
    const Index end = row + count * (stacks ? stack_size(left, height) : 1);
    for (Index panel = 0; panel < args.panels;) {
      const Index width = args.is_one_stream
                              ? 1
                              : kShapes.width[count][smaller(args.panels - panel, kMaxTilePanels)];
      kShapes.at[count][width](args, row, end, panel, ahead);
      panel += width;
    }
    if (args.int8.floats != nullptr) activate_rows(*args.int8.floats, row, end - row, args.columns);
    row = end;
  }
}

template <class Format>
constexpr MacroKernel macro_kernel_of(Index depth_step, bool writes_bytes = false,
                                      bool writes_floats = false) {
  return {macro_kernel<Format>, Format::kHeight, depth_step, writes_bytes, writes_floats};
}

LW_TIER_END
