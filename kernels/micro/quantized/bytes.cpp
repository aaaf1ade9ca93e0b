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

// Not fused, so that the operands may change places.
template <bool kMultiplies, bool kRepeats>
struct Combined {
  LW_INLINE U32 at(Index j, Index lanes) const {
    const F32 x = first.of(load_bytes(a + j, lanes));
    const F32 y = kRepeats ? repeated : second.of(load_bytes(b + j, lanes));
    const F32 result = kMultiplies ? x * y * a_scale : x * a_scale + y * b_scale;
    return round_to_integer(clamp(result, low, high));
  }

  const uint8_t* a;
  const uint8_t* b;
  Centred first, second;
  F32 a_scale, b_scale, low, high, repeated;
};

template <bool kMultiplies, bool kRepeats>
LW_INLINE void combine_rows(const ByteOperand a, const ByteOperand b, const ByteResults outputs) {
  const Rounding& rounding = outputs.rounding;
  Combined<kMultiplies, kRepeats> source{
      nullptr,        nullptr,        Centred(a.rounding), Centred(b.rounding),
      splat(a.scale), splat(b.scale), splat(rounding.low), splat(rounding.high),
      zero()};
  for (Index i = 0; i < outputs.rows; ++i) {
    source.a = a.start + i * a.stride;
    source.b = b.start + i * b.stride;
    if (kRepeats) source.repeated = source.second.of(splat_bits(*source.b));
    write_bytes(source, outputs.columns, offset_of(rounding), flip_of(rounding),
                outputs.at.start + i * outputs.at.stride);
  }
}

template <bool kMultiplies>
void combine(const ByteOperand& a, const ByteOperand& b, const ByteResults& outputs) {
  b.repeats ? combine_rows<kMultiplies, true>(a, b, outputs)
            : combine_rows<kMultiplies, false>(a, b, outputs);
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
    .add = combine<false>,
    .multiply = combine<true>,
    .max_pool = pool_bytes<Largest>,
    .average_pool = pool_bytes<Mean>,
    .blend = blend,
};

}  // namespace lw
