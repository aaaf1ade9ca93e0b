// Each GGUF format is described once, as the runs of bits that its block is made of. The one
// description both reads and writes it.
#include "kernels/ops/quantized/block_codecs.h"

#include <cstring>

namespace lw {
namespace {

// `count` bytes from `offset` on each hold `width` bits, from `bit` on.
struct Run {
  int offset, count;
  int bit = 0, width = 8;
};

// The bits of a run belong to bytes of a WeightBlock that lie `stride` apart, from bit `to` on. A
// byte's low bits must come first.
struct Reader {
  void move(Run run, uint8_t* __restrict field, int to = 0, int stride = 1) const {
    for (int i = 0; i < run.count; ++i, field += stride) {
      const auto bits = static_cast<uint8_t>(bytes[run.offset + i] >> run.bit);
      *field = (to == 0 ? 0 : *field) | (bits & ((1 << run.width) - 1)) << to;
    }
  }
  void move_signed(Run run, uint8_t* __restrict field) const {
    for (int i = 0; i < run.count; ++i) field[i] = bytes[run.offset + i] ^ 0x80;
  }

  const uint8_t* bytes;
};

struct Writer {
  [[gnu::noinline]] void move(Run run, const uint8_t* field, int to = 0, int stride = 1) const {
    for (int i = 0; i < run.count; ++i, field += stride) {
      uint8_t& byte = bytes[run.offset + i];
      byte = (run.bit == 0 ? 0 : byte) | (*field >> to & ((1 << run.width) - 1)) << run.bit;
    }
  }
  void move_signed(Run run, const uint8_t* field) const {
    for (int i = 0; i < run.count; ++i) bytes[run.offset + i] = field[i] ^ 0x80;
  }

  uint8_t* bytes;
};

// Q8_0.
struct SignedBytes {
  static void map(auto mover, auto& block) {
    mover.move({0, 2}, block.scale);
    mover.move_signed({2, 32}, block.codes);
  }
};

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <int kBits, bool kHasMinimum>
struct Nibbles {
  static void map(auto mover, auto& block) {
    constexpr int kFifthBits = kHasMinimum ? 4 : 2;
    constexpr int kNibbles = kFifthBits + (kBits == 5 ? 4 : 0);
    mover.move({0, 2}, block.scale);
    if (kHasMinimum) mover.move({2, 2}, block.minimum);
    mover.move({kNibbles, 16, 0, 4}, block.codes);
    mover.move({kNibbles, 16, 4, 4}, block.codes + 16);
    for (int bit = 0; kBits == 5 && bit < 8; ++bit)
      mover.move({kFifthBits, 4, bit, 1}, block.codes + bit, 4, 8);
  }
};

// Q4_K and Q5_K.
template <int kBits>
struct KNibbles {
  static void map(auto mover, auto& block) {
    constexpr int kNibbles = kBits == 5 ? 48 : 16;
    mover.move({0, 2}, block.scale);
    mover.move({2, 2}, block.minimum);
    // The last four scales, and minima, are spread over what the first four leave.
    for (int part = 0; part < 2; ++part) {
      auto* bytes = block.sub_blocks + 8 * part;
      mover.move({4 + 4 * part, 4, 0, 6}, bytes);
      mover.move({12, 4, 4 * part, 4}, bytes + 4);
      mover.move({4 + 4 * part, 4, 6, 2}, bytes + 4, 4);
    }
    for (int i = 0; i < 8; ++i) {
      auto* codes = block.codes + 32 * i;
      mover.move({kNibbles + i / 2 * 32, 32, i % 2 * 4, 4}, codes);
      if (kBits == 5) mover.move({16, 32, i, 1}, codes, 4);
    }
  }
};

// Q6_K.
struct SixBitSubBlocks {
  static void map(auto mover, auto& block) {
    for (int i = 0; i < 8; ++i) {
      auto* codes = block.codes + 32 * i;
      mover.move({i / 4 * 64 + i % 2 * 32, 32, i / 2 % 2 * 4, 4}, codes);
      mover.move({128 + i / 4 * 32, 32, i % 4 * 2, 2}, codes, 4);
    }
    mover.move_signed({192, 16}, block.sub_blocks);
    mover.move({208, 2}, block.scale);
  }
};

template <class Format>
constexpr BlockCodec kCodecOf{
    [](const uint8_t* bytes, Index, WeightBlock& block) { Format::map(Reader{bytes}, block); },
    [](const WeightBlock& block, uint8_t* bytes) { Format::map(Writer{bytes}, block); }};

void read_nbits4(const uint8_t* bytes, Index size, WeightBlock& block) {
  for (Index k = 0; k < size; ++k) block.codes[k] = nibble_at(bytes, k);
}

void read_nbits8(const uint8_t* bytes, Index size, WeightBlock& block) {
  std::memcpy(block.codes, bytes, size);
}

}  // namespace

constinit const BlockCodec kQ4_0Codec = kCodecOf<Nibbles<4, false>>;
constinit const BlockCodec kQ4_1Codec = kCodecOf<Nibbles<4, true>>;
constinit const BlockCodec kQ5_0Codec = kCodecOf<Nibbles<5, false>>;
constinit const BlockCodec kQ5_1Codec = kCodecOf<Nibbles<5, true>>;
constinit const BlockCodec kQ8_0Codec = kCodecOf<SignedBytes>;
constinit const BlockCodec kQ4_KCodec = kCodecOf<KNibbles<4>>;
constinit const BlockCodec kQ5_KCodec = kCodecOf<KNibbles<5>>;
constinit const BlockCodec kQ6_KCodec = kCodecOf<SixBitSubBlocks>;
constinit const BlockCodec kNbits4Codec{read_nbits4, nullptr};
constinit const BlockCodec kNbits8Codec{read_nbits8, nullptr};

}  // namespace lw
