// Blocks of codes times groups of 8-bit inputs: a single row over the packed blocks, and more rows
// over a strip that has been unpacked.
#define LW_MAY_STAY_ROLLED
#include "kernels/micro/quantized/blockwise_tile.h"
#include "kernels/micro/quantized/packed_blocks.h"

LW_TIER_BEGIN

// ---- A single row

// Near the end of its panels, it fetches the start of the next tile's.
template <WeightType kType, int kPanels>
class StreamedBlocks : public PackedBlocks<kType, kPanels * kPanelVectors> {
 public:
  LW_INLINE StreamedBlocks(const PackedPanels& panels, Index panel, Index lead)
      : PackedBlocks<kType, kPanels * kPanelVectors>(panels, panel),
        stride_(panels.stride),
        lead_(lead),
        end_(address_of(panels.start) + (panel + 1) * stride_) {}

  LW_INLINE void look_ahead() const {
    uintptr_t ahead = this->address() + (kPanels == 1 ? lead_ : BlockwiseShapes::kBytesAhead);
    if (ahead >= end_) ahead += (kPanels - 1) * stride_;
    LW_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      LW_UNROLL
      for (int line = 0; line <= kTraitsOf<kType>.bits; ++line)
        prefetch(ahead + panel * stride_ + line * kLineBytes);
    }
  }

 private:
  Index stride_;
  Index lead_;
  uintptr_t end_;
};

template <WeightType kType, int kPanels>
LW_INLINE void multiply_panels(const RowProduct& product, Index panel) {
  using Blocks = StreamedBlocks<kType, kPanels>;
  using Tile = BlockwiseTile<kArithmeticOf<kType>, 1, kPanels * kPanelVectors, Blocks>;
  Blocks blocks(product.b, panel,
                product.stream_lead != 0 ? product.stream_lead : 2 * BlockwiseShapes::kBytesAhead);
  BlockwiseSums sums = product.sums;
  sums.start += panel * kPanel;
  if (sums.initial != nullptr) sums.initial += panel * kPanel;
  Tile::run(reinterpret_cast<const typename Tile::Group*>(product.a), 1, product.b.groups, blocks,
            sums);
}

template <WeightType kType>
void multiply_row(const RowProduct& product) {
  constexpr int kPanels = BlockwiseShapes::kRowPanels;
  Index panel = 0;
  if constexpr (kPanels > 1) {
    for (; product.stream_lead == 0 && panel + kPanels <= product.b.count; panel += kPanels)
      multiply_panels<kType, kPanels>(product, panel);
  }
  for (; panel < product.b.count; ++panel) multiply_panels<kType, 1>(product, panel);
}

// ---- Strips

constexpr int kStripPanels = BlockwiseShapes::kStripPanels;
constexpr Index kStripGroupBytes = kStripPanels * kUnpackedBytes;

// After the codes come a line of scales, and one of whatever else the arithmetic needs.
constexpr int kScaleLine = kGroupSteps;
constexpr int kExtraLine = kGroupSteps + 1;

template <WeightType kType>
void unpack(const PackedPanels& panels, uint8_t* strip) {
  for (Index panel = 0; panel < kStripPanels; ++panel) {
    PackedBlocks<kType, kPanelVectors> blocks(panels, smaller(panel, panels.count - 1));
    uint8_t* target = strip + panel * kUnpackedBytes;
    for (Index left = panels.groups; left > 0; --left, target += kStripGroupBytes) {
      blocks.start_group();
      LW_UNROLL
      for (int j = 0; j < kPanelVectors; ++j) {
        uint8_t* column = target + j * kVectorBytes;
        U32 codes[kGroupSteps];
        blocks.all_codes(j, codes);
        const F32 scale = blocks.scale(j, 0);
        if (kArithmeticOf<kType>.has_minima) {
          write(blocks.middle(j), column + kExtraLine * kLineBytes);
        } else if (kArithmeticOf<kType>.has_halves) {
          write(blocks.scale(j, 1), column + kExtraLine * kLineBytes);
        } else if (blocks.has_zero_points()) {
          write(blocks.shift(j), column + kExtraLine * kLineBytes);
        }
        write(scale, column + kScaleLine * kLineBytes);
        LW_UNROLL
        for (int step = 0; step < kGroupSteps; ++step)
          write(codes[step], column + step * kLineBytes);
      }
      blocks.end_group();
    }
  }
}

// Reads what `unpack` wrote, as PackedBlocks would.
class UnpackedBlocks {
 public:
  LW_INLINE UnpackedBlocks(const StripProduct& product, Lookahead ahead)
      : product_(product), place_(product.strip), ahead_(ahead) {}

  LW_INLINE void start_group() {}
  LW_INLINE void end_group() { place_ = opaque(place_ + kStripGroupBytes); }
  LW_INLINE void look_ahead() { ahead_.fetch<kStripPanels, true>(product_.upcoming.stride); }

  template <int kStep>
  LW_INLINE U32 codes(int j) const {
    return line(j, kStep);
  }
  LW_INLINE F32 scale(int j, int half) const { return view<F32>(line(j, kScaleLine + half)); }
  LW_INLINE F32 middle(int j) const { return view<F32>(line(j, kExtraLine)); }
  LW_INLINE F32 shift(int j) const { return view<F32>(line(j, kExtraLine)); }
  LW_INLINE bool has_zero_points() const { return product_.has_zero_points; }

 private:
  LW_INLINE U32 line(int j, int index) const {
    return read<U32>(place_ + j / kPanelVectors * kUnpackedBytes + index * kLineBytes +
                     j % kPanelVectors * kVectorBytes);
  }

  const StripProduct& product_;
  const uint8_t* place_;
  Lookahead ahead_;
};

template <Arithmetic kArithmetic>
constexpr int kStripTileRows = BlockwiseShapes::kSumRows / kArithmetic.planes;

// The tallest tile that there is for the rows from `row` on. Returns its height.
template <Arithmetic kArithmetic, int kRows = kStripTileRows<kArithmetic>>
LW_INLINE Index multiply_tile(const StripProduct& product, Index row, Lookahead ahead) {
  constexpr Index kHeight = kStripTileRows<kArithmetic>;
  if constexpr (kRows > 1) {
    if (product.rows - row < kRows || !(kRows == kHeight || BlockwiseShapes::has_tile(kRows)))
      return multiply_tile<kArithmetic, kRows - 1>(product, row, ahead);
  }
  using Tile = BlockwiseTile<kArithmetic, kRows, kStripPanels * kPanelVectors, UnpackedBlocks>;
  UnpackedBlocks blocks(product, ahead);
  BlockwiseSums sums = product.sums;
  sums.start += row * sums.stride;
  if (sums.initial != nullptr) sums.initial += row * sums.initial_stride;
  const Index within = kRows == kHeight ? 0 : row % kHeight;
  const auto* a = reinterpret_cast<const typename Tile::Group*>(product.a);
  Tile::run(a + (row - within) * product.groups + within, kHeight, product.groups, blocks, sums);
  return kRows;
}

template <Arithmetic kArithmetic>
void multiply_strip(const StripProduct& product) {
  constexpr Index kHeight = kStripTileRows<kArithmetic>;
  const Index turns = (product.rows + kHeight - 1) / kHeight * product.groups;
  Lookahead ahead{product.upcoming.address, (product.upcoming.bytes + turns - 1) / turns};
  for (Index row = 0; row < product.rows;) {
    row = opaque(row + multiply_tile<kArithmetic>(product, row, ahead));
    ahead.address += product.groups * ahead.step;
  }
}

template <int kIndex = 0>
constexpr BlockwiseKernels for_each_type(BlockwiseKernels kernels = {kStripPanels, {}}) {
  constexpr auto kType = static_cast<WeightType>(kIndex);
  if constexpr (kTraitsOf<kType>.has_blocks) {
    constexpr Arithmetic kArithmetic = kArithmeticOf<kType>;
    kernels.of[kIndex] = {.tile_rows = kStripTileRows<kArithmetic>,
                          .input_bytes = sizeof(InputGroup<kArithmetic.planes>),
                          .quantize = quantize_groups<kTraitsOf<kType>.bits>,
                          .multiply_row = multiply_row<kType>,
                          .unpack = unpack<kType>,
                          .multiply_strip = multiply_strip<kArithmetic>};
  }
  if constexpr (kIndex + 1 < kWeightTypeCount) return for_each_type<kIndex + 1>(kernels);
  return kernels;
}

LW_TIER_END

namespace lw {

extern constinit const BlockwiseKernels LW_TIER_SYMBOL(blockwise) = for_each_type();

}  // namespace lw
