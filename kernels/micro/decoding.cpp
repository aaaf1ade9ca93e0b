// Weights that become f32 in registers: to be multiplied at once by a few rows, or stored as a
// panel for the f32 tiles.
#include "kernels/micro/block_header.h"
#include "kernels/micro/strip.h"

LW_TIER_BEGIN

template <Code kCode, int kVectors>
class Decoder {
 public:
  static constexpr bool kHasBlocks = kCode == Code::kNibbles || kCode == Code::kBytes;
  static constexpr int kLineTerms = kCode == Code::kNibbles ? 8 : kCode == Code::kBytes ? 4 : 2;

  LW_INLINE Decoder() {}

  // For each k in turn, calls sink.next(k) and then sink.take(j, weights) for each vector.
  template <class Tile, class Sink>
  LW_INLINE void walk(Tile& tile, Sink& sink) {
    const BlockHeader header(tile.strip.coding);
    const Index depth = tile.strip.depth;
    const Index block = kHasBlocks ? tile.strip.coding.block_size : depth;
    for (Index k = 0; k < depth;) {
      if constexpr (kHasBlocks) start_block(header, tile);
      const Index end = smaller(depth, k + block);
      for (; k + kLineTerms <= end; k += kLineTerms, tile.skip(kLineBytes)) {
        if ((k & (4 * kLineTerms - 1)) == 0) tile.look_ahead();
        LW_UNROLL
        for (int term = 0; term < kLineTerms; ++term) add_term(tile, sink, k, term);
      }
      for (Index term = 0; term < end - k; ++term) add_term(tile, sink, k, term);
      k = end;
    }
  }

 private:
  template <class Tile, class Sink>
  LW_INLINE void add_term(const Tile& tile, Sink& sink, Index k, Index term) const {
    sink.next(k + term);
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) sink.take(j, weights(tile, j, term));
  }

  template <class Tile>
  LW_INLINE void start_block(const BlockHeader& header, Tile& tile) {
    header.read_scales(tile, 0, scales_);
    LW_UNROLL
    for (F32& zero_point : zero_points_) zero_point = splat(kCode == Code::kNibbles ? 8 : 128);
    if (__builtin_expect(header.has_zero_points(), 0)) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) zero_points_[j] = to_float(header.zero_points(tile, 0, j));
    }
    tile.skip(header.bytes());
  }

  template <class Tile>
  LW_INLINE F32 weights(const Tile& tile, int j, Index term) const {
    if constexpr (kCode == Code::kF16) {
      return load_f16(tile.b(j, term * kLineBytes / 2, 2));
    } else if constexpr (kCode == Code::kBf16) {
      return view<F32>(term == 0 ? tile.line(j, 0) << 16 : tile.line(j, 0) & 0xFFFF0000);
    } else {
      const auto shift = static_cast<int>((term & 3) * 8 + (term & 4));
      const U32 codes = tile.line(j, 0) >> shift & (kCode == Code::kNibbles ? 0x0F : 0xFF);
      return (to_float(codes) - zero_points_[j]) * scales_[j];
    }
  }

  F32 scales_[kVectors];
  F32 zero_points_[kVectors];
};

template <int kRows, int kVectors>
struct Multiplier {
  LW_INLINE explicit Multiplier(const uint8_t* const* rows) : a(rows) {}

  LW_INLINE void next(Index k) {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) inputs[i] = splat(read<float>(a[i] + k * sizeof(float)));
  }
  LW_INLINE void take(int j, F32 weights) {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) add_product(sums.at[i][j], inputs[i], weights);
  }

  const uint8_t* const* a;
  F32 inputs[kRows];
  Sums<kRows, kVectors> sums;
};

template <Code kCode>
struct Decoded {
  using Shape = Decoder<kCode, 1>;
  static constexpr Index kTermsPerFetch = 4 * Shape::kLineTerms;
  static constexpr int kHeight = kLanes == 4 && kRegisters == 16 ? 2 : 4;

  // Scales and zero points take two more registers for each vector.
  static constexpr bool has_tile(int rows, int panels) {
    const int vectors = Shape::kHasBlocks ? 4 : 8;
    const int widest = kLanes == kPanel ? (rows == 1 || !Shape::kHasBlocks ? 4 : 2)
                       : rows == 1      ? vectors / kPanelVectors
                                        : 1;
    return rows <= kHeight && (panels == 1 || panels == widest);
  }

  template <int kRows, int kVectors, class Tile>
  static LW_INLINE void run(Tile& tile) {
    U32 bits[kRows][kVectors];
    Multiplier<kRows, kVectors> multiplier(tile.a);
    tile.start(bits);
    LW_FOR_TILE(i, j) multiplier.sums.at[i][j] = view<F32>(bits[i][j]);
    Decoder<kCode, kVectors>().walk(tile, multiplier);
    LW_FOR_TILE(i, j) bits[i][j] = view<U32>(multiplier.sums.at[i][j]);
    tile.end(bits);
  }
};

struct PanelWriter {
  LW_INLINE void next(Index k) { row = panel + k * kPanel; }
  LW_INLINE void take(int j, F32 weights) const { store(weights, row + j * kLanes); }

  float* panel;
  float* row;
};

template <Code kCode>
void decode(const uint8_t* panel, const Coding& coding, Index depth, float* target) {
  Strip strip{};
  strip.depth = depth;
  strip.b = panel;
  strip.coding = coding;
  StripTile<1, 1> tile(strip, 0, 0, {address_of(panel) + 16 * kLineBytes, 5 * kLineBytes});
  PanelWriter writer{target, target};
  Decoder<kCode, kPanelVectors>().walk(tile, writer);
}

LW_TIER_END

namespace lw {

extern constinit const DecodingKernels LW_TIER_SYMBOL(decoding) = {
    .routes = {route_of<Decoded<Code::kF16>>(1), route_of<Decoded<Code::kBf16>>(1),
               route_of<Decoded<Code::kNibbles>>(1), route_of<Decoded<Code::kBytes>>(1)},
    .decode = {decode<Code::kF16>, decode<Code::kBf16>, decode<Code::kNibbles>,
               decode<Code::kBytes>},
};

}  // namespace lw
