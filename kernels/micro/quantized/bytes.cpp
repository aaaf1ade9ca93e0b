#define LW_MAY_STAY_ROLLED
#include "kernels/micro/quantized/byte_pools.h"

LW_TIER_BEGIN

void lookup(const uint8_t* entries, StridedRows<const uint8_t> inputs, const ByteResults& given) {
  const ByteResults outputs = given;  // A copy, which no store can change.
  const ByteTable table(entries);
  for (Index i = 0; i < outputs.rows; ++i) {
    const uint8_t* from[1];
    uint8_t* to[1];
    find_rows(from, inputs, i);
    find_rows(to, outputs.at, i);
    Index j = 0;
    for (; j + kVectorBytes <= outputs.columns; j += kVectorBytes)
      write(table.at(read<U32>(from[0] + j)), to[0] + j);
    if (const Index count = outputs.columns - j; count > 0)
      store_bytes(table.at(load_first_bytes(from[0] + j, count)), to[0] + j, count);
  }
}

// Bytes less their zero point. Set into the mantissa of 2^23, a byte counts in ones.
struct Centred {
  LW_INLINE explicit Centred(const Rounding& rounding)
      : bits(splat_bits(view<uint32_t>(0x1p23F) | flip_of(rounding))),
        centre(splat(0x1p23F + static_cast<float>(offset_of(rounding)))) {}

  LW_INLINE F32 of(U32 bytes) const { return view<F32>(bytes ^ bits) - centre; }

  U32 bits;
  F32 centre;
};

// The common operand, which has a loop of its own.
bool is_plain(const ByteOperand& x) {
  return !x.repeats && x.rounding.is_signed == kFavoursSignedBytes;
}

// One operand's row, as floats.
template <bool kIsPlain>
struct Operand {
  LW_INLINE Operand(const ByteOperand& given, bool is_centred)
      : repeats(given.repeats),
        flips(splat_bits(flip_of(given.rounding))),
        centre(splat_bits(is_centred ? offset_of(given.rounding) : 0)),
        scale(splat(given.scale)) {}

  template <bool kIsCentred>
  LW_INLINE F32 at(Index j, Index lanes) const {
    U32 x = !kIsPlain && repeats ? splat_bits(*row) : load_bytes(row + j, lanes);
    if (!kIsPlain || kFavoursSignedBytes) x ^= flips;
    return to_float(kIsCentred ? x - centre : x);
  }

  const uint8_t* row = nullptr;
  bool repeats;
  U32 flips, centre;
  F32 scale;
};

template <bool kMultiplies, bool kIsPlain>
struct Combined {
  LW_INLINE U32 at(Index j, Index lanes) const {
    constexpr bool kIsSmallSum = kIsPlain && !kMultiplies;
    const F32 x = a.template at<!kIsSmallSum>(j, lanes);
    const F32 y = b.template at<!kIsSmallSum>(j, lanes);
    const F32 result =
        kMultiplies ? x * y * a.scale : mul_add(x, a.scale, mul_add(y, b.scale, start));
    return round_to_integer(kIsSmallSum ? result : clamp(result, low, high));
  }

  Operand<kIsPlain> a, b;
  F32 start, low, high;
};

// Unless the operands are centred, their zero points are taken from the sum.
template <bool kMultiplies, bool kIsPlain>
void combine(const ByteOperand a, const ByteOperand b, bool is_centred, const ByteResults outputs) {
  const Rounding& rounding = outputs.rounding;
  const float excess = static_cast<float>(offset_of(a.rounding)) * a.scale +
                       static_cast<float>(offset_of(b.rounding)) * b.scale;
  Combined<kMultiplies, kIsPlain> source{{a, is_centred},
                                         {b, is_centred},
                                         splat(is_centred ? 0 : -excess),
                                         splat(rounding.low),
                                         splat(rounding.high)};
  for (Index i = 0; i < outputs.rows; ++i) {
    source.a.row = a.start + i * a.stride;
    source.b.row = b.start + i * b.stride;
    write_bytes(source, outputs.columns, offset_of(rounding), flip_of(rounding),
                outputs.at.start + i * outputs.at.stride);
  }
}

void add(const ByteOperand& a, const ByteOperand& b, const ByteResults& outputs) {
  // Below this, no sum is so large as to lose a hundredth of a step, or to need a clamp.
  constexpr float kLargestScale = 256;
  const bool is_centred = __builtin_fabsf(a.scale) + __builtin_fabsf(b.scale) > kLargestScale;
  const bool has_clamp = outputs.rounding.high - outputs.rounding.low < 255;
  is_plain(a) && is_plain(b) && !is_centred && !has_clamp
      ? combine<false, true>(a, b, false, outputs)
      : combine<false, false>(a, b, is_centred, outputs);
}

void multiply(const ByteOperand& a, const ByteOperand& b, const ByteResults& outputs) {
  is_plain(a) && is_plain(b) ? combine<true, true>(a, b, true, outputs)
                             : combine<true, false>(a, b, true, outputs);
}

template <bool kReadsBytes>
struct Blended {
  LW_INLINE F32 value(Index j, Index lanes) const {
    F32 sum = zero();
    for (Index tap = 0; tap < tap_count; ++tap) {
      const Index place = taps->offsets[tap] + j;
      const F32 x = kReadsBytes
                        ? centred.of(load_bytes(static_cast<const uint8_t*>(input) + place, lanes))
                        : load_first(static_cast<const float*>(input) + place, lanes);
      sum = mul_add(x, splat(taps->weights[tap]), sum);
    }
    return sum * scale;
  }
  LW_INLINE U32 at(Index j, Index lanes) const { return round_within(value(j, lanes), low, high); }

  const void* input;
  const Taps* taps;
  Index tap_count;
  Centred centred;
  F32 scale, low, high;
};

template <bool kReadsBytes>
LW_INLINE void blend_rows(const ByteBlend work) {
  const Rounding to = work.to == nullptr ? Rounding{} : *work.to;
  Blended<kReadsBytes> source{work.input,        work.taps,
                              work.tap_count,    Centred(kReadsBytes ? *work.from : Rounding{}),
                              splat(work.scale), splat(to.low),
                              splat(to.high)};
  for (Index i = 0; i < work.rows; ++i, ++source.taps) {
    const Index start = i * work.output_stride;
    if (work.to != nullptr) {
      write_bytes(source, work.columns, offset_of(to), flip_of(to),
                  static_cast<uint8_t*>(work.output) + start);
      continue;
    }
    for (Index j = 0; j < work.columns; j += kLanes) {
      const Index lanes = smaller(kLanes, work.columns - j);
      store_first(source.value(j, lanes), static_cast<float*>(work.output) + start + j, lanes);
    }
  }
}

void blend(const ByteBlend& work) {
  work.from == nullptr ? blend_rows<false>(work) : blend_rows<true>(work);
}

LW_TIER_END

namespace lw {

extern constinit const ByteKernels LW_TIER_SYMBOL(bytes) = {
    .lookup = lookup,
    .add = add,
    .multiply = multiply,
    .max_pool = pool_bytes<Largest>,
    .average_pool = pool_bytes<Mean>,
    .blend = blend,
};

}  // namespace lw
