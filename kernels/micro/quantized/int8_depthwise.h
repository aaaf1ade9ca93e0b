// Depthwise 8-bit convolution: a few vectors of channels at a time, along all the pixels of a row.
#pragma once

#include "kernels/micro/quantized/requantize.h"
#include "kernels/tables/int8.h"

LW_TIER_BEGIN

// kLines is the number of lines, if that is known. Their weights then stay in registers.
template <int kRows, int kVectors, int kLines>
class Int8DepthwiseTile {
 public:
  // From `column` on, as far as whole tiles go. Returns where that is.
  static Index run(const Int8DepthwiseRow& given, Index column) {
    // Copies, since a store of bytes might change anything that is left in memory.
    const Int8DepthwiseRow work = given;
    const SumRows& sums = work.sums;
    const bool writes_bytes = kDepthwiseWritesBytes && work.bytes != nullptr;
    ByteOutput bytes = writes_bytes ? *work.bytes : ByteOutput{};
    bytes.rows.table = nullptr;
    for (; column + (kVectors - 1) * kLanes < sums.columns; column += kVectors * kLanes) {
      const Int8DepthwiseTile tile(work, column);
      for (Index next = 0; next < sums.rows; next += kRows) {
        // The last tile steps back, and repeats some pixels.
        const Index pixel = kRows == 1 ? next : opaque(smaller(next, sums.rows - kRows));
        U32 totals[kRows][kVectors];
        tile.sum(pixel, totals);
        if (writes_bytes) {
          requantize_tile(totals, bytes, pixel, column, sums.columns - column);
          continue;
        }
        uint32_t* start = static_cast<uint32_t*>(sums.start) + pixel * sums.stride + column;
        LW_FOR_TILE(i, j) write(totals[i][j], start + i * sums.stride + j * kLanes);
      }
    }
    return column;
  }

 private:
  static constexpr bool kHoldsWeights = kLines > 0;

  LW_INLINE Int8DepthwiseTile(const Int8DepthwiseRow& work, Index column)
      : inputs_(work.inputs + column * kDotDepth),
        input_stride_(work.input_stride),
        offsets_(work.offsets),
        lines_(work.lines),
        b_(work.b + (column >> 4) * work.b_stride + (column & (kPanel - 1)) * kDotDepth),
        b_stride_(work.b_stride) {
    LW_UNROLL
    for (int i = 0; kHoldsWeights && i < kLines * kVectors; ++i)
      held_[i] = load_weights(i / kVectors, i % kVectors);
    LW_UNROLL
    for (int line = 0; line < kLines; ++line) held_offsets_[line] = offsets_[line];
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) initial_[j] = read<U32>(work.initial + column + j * kLanes);
  }

  LW_INLINE DotOperand load_weights(Index line, int j) const {
    return dot_weights(read<U32>(b_ + j / kPanelVectors * b_stride_ + line * kLineBytes +
                                 j % kPanelVectors * kVectorBytes));
  }

  LW_INLINE void add_line(DotSum (&sums)[kRows][kVectors], const uint8_t* pixel, Index line) const {
    const uint8_t* inputs[kRows];
    space_out(inputs, pixel + (kHoldsWeights ? held_offsets_ : offsets_)[line], input_stride_);
    LW_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const DotOperand weights = kHoldsWeights ? held_[line * kVectors + j] : load_weights(line, j);
      LW_UNROLL
      for (int i = 0; i < kRows; ++i)
        add_dots(sums[i][j], dot_inputs(read<U32>(inputs[i] + j * kVectorBytes)), weights);
    }
  }

  LW_INLINE void sum(Index pixel, U32 (&totals)[kRows][kVectors]) const {
    const uint8_t* start = inputs_ + pixel * input_stride_;
    DotSum sums[kRows][kVectors];
    LW_FOR_TILE(i, j) sums[i][j] = start_dots(initial_[j]);
    LW_UNROLL
    for (int line = 0; line < kLines; ++line) add_line(sums, start, line);
    for (Index line = 0; kLines == 0 && line < lines_; ++line) add_line(sums, start, line);
    LW_FOR_TILE(i, j) totals[i][j] = end_dots(sums[i][j]);
  }

  const uint8_t* inputs_;
  Index input_stride_;
  const Index* offsets_;
  Index lines_;
  const uint8_t* b_;
  Index b_stride_;
  U32 initial_[kVectors];
  Index held_offsets_[kLines + 1];
  DotOperand held_[kLines * kVectors + 1];
};

template <int kRows, int kVectors>
LW_INLINE Index cover_channels(const Int8DepthwiseRow& work, Index column) {
  // With its weights held, one sum at a time keeps up, unless it is to be requantised.
  constexpr int kHeldRows = kDepthwiseWritesBytes ? kRows : 1;
  if (work.sums.rows < kRows) return Int8DepthwiseTile<1, kVectors, 0>::run(work, column);
  return work.lines == 3 ? Int8DepthwiseTile<kHeldRows, kVectors, 3>::run(work, column)
                         : Int8DepthwiseTile<kRows, kVectors, 0>::run(work, column);
}

void depthwise(const Int8DepthwiseRow& work) {
  if constexpr (kDepthwiseWritesBytes) {
    cover_channels<7, 1>(work, cover_channels<3, 4>(work, 0));
  } else {
    cover_channels<4, 1>(work, 0);
  }
}

LW_TIER_END
