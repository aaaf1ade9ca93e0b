// Depthwise 8-bit convolution, a strip of channels at a time.
//
// The input rows under the window are interleaved in bands, so that one multiply takes a column of
// a band: four taps with a dot instruction, and two without. Where the bands have a row to spare,
// they also serve the next row of outputs, whose weights then lie further down.
//
//     input rows   0  1  2  3        a 3x3 window, as one band
//     output 0     w0 w1 w2 0
//     output 1     0  w0 w1 w2
//
// A wide strip is a vector of bytes, which makes four of sums. Its channels are in the order in
// which x86 unpacks and packs them, so nothing ever crosses 128 bits. A narrow strip is one vector.
#pragma once

#include "kernels/micro/quantized/int8_sweeps.h"
#include "kernels/micro/quantized/requantize.h"
#include "kernels/tables/int8.h"

LW_TIER_BEGIN

// GCC would otherwise load it again in each multiply.
LW_INLINE U32 read_once(const uint8_t* from) {
  return kHasMemoryOperands ? pinned(read<U32>(from)) : read<U32>(from);
}

template <int kVectors>
class DepthwiseStrip {
 public:
  // From `channel` on, while that leaves a whole strip or, if narrow, any. Returns where that is.
  static Index run(const Int8Depthwise& given, Index channel) {
    // A copy, since a store of bytes might change anything that is left in memory.
    const Int8Depthwise work = given;
    for (; channel + (kIsWide ? kWidth - kLanes : 0) < work.channels; channel += kWidth) {
      DepthwiseStrip strip(work, channel);
      strip.spread_weights();
      const uint8_t* const* inputs = work.inputs;
      const Index together = work.shift == 0 ? 1 : 2;
      for (Index row = 0; row < work.rows; row += together) {
        strip.stage_bands(inputs, row > 0 && work.bands_slide);
        inputs += work.bands * kBandRows;
        const Index count = smaller(together, work.rows - row);
        if constexpr (kSweepsDepthwise) {
          for (Index i = 0; i < count; ++i) strip.sweep_row(row + i, strip.weights_ + i * kBytes);
        } else {
          count == 2 ? strip.template run_rows<2>(row) : strip.template run_rows<1>(row);
        }
      }
    }
    return channel;
  }

 private:
  static constexpr bool kIsWide = kVectors == 4;
  static constexpr Index kWidth = kVectors * kLanes;
  static constexpr Index kBytes = kVectors * kVectorBytes;

  LW_INLINE DepthwiseStrip(const Int8Depthwise& work, Index channel)
      : work_(work),
        channel_(channel),
        count_(smaller(kWidth, work.channels - channel)),
        weights_(work.scratch),
        staged_(work.scratch + 2 * work.bands * work.taps * kBytes) {
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      initial_[j] = view<U32>(in_order(reinterpret_cast<const float*>(work.initial) + channel, j));
      const bool gives_sums = work.bytes.rows.start == nullptr;
      store(gives_sums ? zero() : in_order(work.bytes.scale + channel, j), scale_ + j * kLanes);
      store(gives_sums ? zero() : in_order(work.bytes.bias + channel, j), bias_ + j * kLanes);
    }
  }

  // Vector j of an array by channel, whose panels lie `stride` apart.
  static LW_INLINE F32 in_order(const float* start, int j, Index stride = kPanel) {
    return kIsWide ? load_float4s(start + 4 * j, stride) : load(start);
  }

  // A pair's first and second terms, from two bytes of each dword, starting at byte kFirst.
  template <int kFirst>
  static LW_INLINE U32 signed_pair(U32 dwords) {
    const U32 x = dwords >> 8 * kFirst;
    return view<U32>(view<I16>((x << 8 & 0xFFFF) | x << 16) >> 8);
  }

  // Takes four rows of a tap's weights, from the window's row `4 * line`, for one output row.
  LW_INLINE void put_weights(U32 dwords, Index line, uint8_t* target) const {
    const Index band_bytes = work_.taps * 2 * kBytes;
    if constexpr (kHasDots) {
      write(dwords, target + line * band_bytes);
    } else {
      write(signed_pair<0>(dwords), target + 2 * line * band_bytes);
      if (2 * line + 1 < work_.bands)
        write(signed_pair<2>(dwords), target + (2 * line + 1) * band_bytes);
    }
  }

  LW_INLINE void spread_weights() const {
    const uint8_t* b =
        work_.b + (channel_ >> 4) * work_.b_stride + (channel_ & (kPanel - 1)) * kDotDepth;
    const auto bits = static_cast<uint32_t>(work_.shift) * 8;
    for (Index tap = 0; tap < work_.taps; ++tap) {
      U32 above[kVectors] = {};
      for (Index line = 0; line * kDotDepth < work_.window_rows; ++line) {
        const auto* from =
            reinterpret_cast<const float*>(b + (line * work_.taps + tap) * kLineBytes);
        LW_UNROLL
        for (int j = 0; j < kVectors; ++j) {
          const auto dwords = view<U32>(in_order(from, j, work_.b_stride >> 2));
          uint8_t* target = weights_ + tap * 2 * kBytes + j * kVectorBytes;
          put_weights(dwords, line, target);
          if (bits == 0) continue;
          put_weights(dwords << bits | above[j], line, target + kBytes);
          above[j] = dwords >> (32 - bits);
        }
      }
    }
  }

  LW_INLINE U32 fetch(const uint8_t* from, Index count) const {
    if constexpr (kIsWide) {
      return load_first_bytes(from, count);
    } else {
      return load_bytes(from, count);
    }
  }

  template <bool kIsPlain>
  LW_INLINE void interleave(const uint8_t* const* rows, Index first, Index end,
                            uint8_t* target) const {
    // A row in the padding stays on one pixel of it.
    uint8_t padding[kVectorBytes];
    write(splat_bytes(work_.filler ^ work_.flip), padding);
    const uint8_t* from[kBandRows];
    Index steps[kBandRows];
    LW_UNROLL
    for (int i = 0; i < kBandRows; ++i) {
      steps[i] = rows[i] == nullptr ? 0 : work_.input_stride;
      from[i] = rows[i] == nullptr ? padding
                                   : rows[i] + first * steps[i] + work_.first_channel + channel_;
    }
    const U32 flips = splat_bits(work_.flip * (kHasDots ? 0x01010101U : 0x00010001U));
    for (Index left = end - first; left > 0; --left, target += kBytes) {
      U32 x[kDotDepth] = {};
      LW_UNROLL
      for (int i = 0; i < kBandRows; ++i) {
        x[i * kDotDepth / kBandRows] = pinned(fetch(from[i], kIsPlain ? kWidth : count_));
        from[i] += steps[i];
      }
      if constexpr (kIsWide) {
        interleave_in_blocks(x);
      } else {
        x[0] |= x[1] << 8 | x[2] << 16 | x[3] << 24;
      }
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j)
        write(kIsPlain ? x[j] : x[j] ^ flips, target + j * kVectorBytes);
    }
  }

  LW_INLINE void fill(Index count, uint8_t* target) const {
    const U32 fillers = splat_bits(work_.filler * (kHasDots ? 0x01010101U : 0x00010001U));
    for (Index i = 0; i < count; ++i, target = opaque(target + kBytes)) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) write(fillers, target + j * kVectorBytes);
    }
  }

  LW_INLINE void stage(const uint8_t* const* rows, uint8_t* target) const {
    const auto& [count, before, inside, first] = work_.columns;
    fill(before, target);
    target += before * kBytes;
    const bool is_plain = count_ == kWidth && work_.flip == 0;
    is_plain ? interleave<true>(rows, first, first + inside, target)
             : interleave<false>(rows, first, first + inside, target);
    fill(count - before - inside, target + inside * kBytes);
  }

  // When they slide, only the last is new, and it takes the place of the first.
  LW_INLINE void stage_bands(const uint8_t* const* inputs, bool slides) const {
    const Index count = work_.columns.count;
    for (Index i = 0; slides && i < work_.bands * work_.taps; ++i) {
      const Index next = work_.offsets[i] + count;
      work_.offsets[i] = opaque(next < work_.bands * count ? next : next - work_.bands * count);
    }
    for (Index band = slides ? work_.bands - 1 : 0; band < work_.bands; ++band)
      stage(inputs + band * kBandRows, staged_ + work_.offsets[band * work_.taps] * kBytes);
  }

  LW_INLINE void sweep_row(Index row, const uint8_t* weights) const {
    const Index step = work_.stride * kBytes;
    U32 sums[kMostSweptPixels][kVectors];
    for (Index pixel = 0; pixel < work_.pixels; pixel += kMostSweptPixels) {
      const Index count = smaller(kMostSweptPixels, work_.pixels - pixel);
      const Sweep<kVectors> sweep{staged_ + pixel * step, step, initial_, sums, count};
      sweep.run(work_.offsets, weights, work_.bands * work_.taps);
      if (work_.bytes.rows.start != nullptr) {
        write_swept(sums, row, pixel, count);
      } else {
        for (Index i = 0; i < count; ++i) store_sums(sums[i], row, pixel + i);
      }
    }
  }

  // Apart from the sweep, so that neither waits on the other's long chains.
  [[gnu::noinline]] void write_swept(const U32 (*sums)[kVectors], Index row, Index pixel,
                                     Index count) const {
    constexpr int kPixels = depthwise_sums(kVectors) / kVectors;
    const ByteOutput bytes = work_.bytes;
    const Index columns = count_;
    uint8_t* target = bytes_at(row, pixel);
    for (; count >= kPixels; count -= kPixels, sums += kPixels)
      target = write_stored<kPixels>(sums, bytes, target, columns);
    for (; count > 0; --count, ++sums) target = write_stored<1>(sums, bytes, target, columns);
  }

  // Returns where the next pixel goes.
  template <int kRows>
  LW_INLINE uint8_t* write_stored(const U32 (*sums)[kVectors], const ByteOutput& bytes,
                                  uint8_t* target, Index columns) const {
    U32 totals[kRows][kVectors];
    LW_FOR_TILE(i, j) totals[i][j] = sums[i][j];
    round_scaled(totals, scale_, bias_, bytes.only_scales);
    uint8_t* targets[kRows];
    space_out(targets, target, bytes.rows.stride);
    BytePacks<kRows, kVectors, kIsWide>(totals, bytes).store(targets, columns);
    return targets[kRows - 1] + bytes.rows.stride;
  }

  template <int kRows>
  LW_INLINE void run_rows(Index row) const {
    constexpr int kPixels = depthwise_sums(kVectors) / kVectors / kRows;
    Index pixel = 0;
    for (; pixel + kPixels <= work_.pixels; pixel += kPixels) tile<kRows, kPixels>(row, pixel);
    if constexpr (kPixels > 2) {
      for (; pixel + 2 <= work_.pixels; pixel += 2) tile<kRows, 2>(row, pixel);
    }
    if (kPixels > 1 && pixel < work_.pixels) tile<kRows, 1>(row, pixel);
  }

  // Its sums are by output row and then pixel.
  template <int kOutputRows, int kPixels>
  LW_INLINE void tile(Index row, Index pixel) const {
    constexpr int kRows = kOutputRows * kPixels;
    DotSum sums[kRows][kVectors];
    LW_FOR_TILE(i, j) sums[i][j] = start_dots(initial_[j]);
    const Index step = work_.stride * kBytes;
    const uint8_t* start = staged_ + pixel * step;
    const uint8_t* weights = weights_;
    const Index* offset = work_.offsets;
    const Index* const end = offset + work_.bands * work_.taps;
    do {
      const uint8_t* inputs[kPixels];
      space_out(inputs, start + *offset * kBytes, step);
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        U32 held[kOutputRows];
        LW_UNROLL
        for (int r = 0; r < kOutputRows; ++r)
          held[r] = read_once(weights + r * kBytes + j * kVectorBytes);
        LW_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          const U32 x = read_once(inputs[p] + j * kVectorBytes);
          LW_UNROLL
          for (int r = 0; r < kOutputRows; ++r) add_band(sums[r * kPixels + p][j], x, held[r]);
        }
      }
      weights = opaque(weights + 2 * kBytes);
    } while (++offset != end);
    U32 totals[kRows][kVectors];
    LW_FOR_TILE(i, j) totals[i][j] = end_dots(sums[i][j]);
    finish<kPixels>(totals, row, pixel);
  }

  LW_INLINE uint8_t* bytes_at(Index row, Index pixel) const {
    const auto& rows = work_.bytes.rows;
    return rows.start + (row * work_.width + pixel) * rows.stride + channel_;
  }

  LW_INLINE void store_sums(const U32 (&sums)[kVectors], Index row, Index pixel) const {
    float* target = static_cast<float*>(work_.sums.start) + channel_ +
                    (row * work_.pixels + pixel) * work_.sums.stride;
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j)
      kIsWide ? store_float4s(view<F32>(sums[j]), target + 4 * j, kPanel) : write(sums[j], target);
  }

  template <int kPixels, int kRows>
  LW_INLINE void finish(U32 (&totals)[kRows][kVectors], Index row, Index pixel) const {
    const ByteOutput& bytes = work_.bytes;
    if (bytes.rows.start == nullptr) {
      LW_UNROLL
      for (int i = 0; i < kRows; ++i) store_sums(totals[i], row + i / kPixels, pixel + i % kPixels);
      return;
    }
    round_scaled(totals, scale_, bias_, bytes.only_scales);
    BytePacks<kRows, kVectors, kIsWide> packs(totals, bytes);
    uint8_t* targets[kRows];
    targets[0] = bytes_at(row, pixel);
    LW_UNROLL
    for (int i = 1; i < kRows; ++i) {
      targets[i] = opaque(i % kPixels == 0 ? targets[i - kPixels] + work_.width * bytes.rows.stride
                                           : targets[i - 1] + bytes.rows.stride);
    }
    packs.store(targets, count_);
  }

  const Int8Depthwise& work_;
  Index channel_;
  Index count_;
  uint8_t* weights_;  // By band, tap and output row.
  uint8_t* staged_;   // By band and input column.
  U32 initial_[kVectors];
  alignas(kVectorBytes) float scale_[kWidth];
  alignas(kVectorBytes) float bias_[kWidth];
};

void depthwise(const Int8Depthwise& work) {
  DepthwiseStrip<1>::run(work, DepthwiseStrip<4>::run(work, 0));
}

LW_TIER_END
