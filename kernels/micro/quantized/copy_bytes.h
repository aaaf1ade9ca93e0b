// Moving 8-bit inputs to where the tiles read them.
#pragma once

#include "kernels/simd/integers.h"
#include "kernels/tables/convert.h"

LW_TIER_BEGIN

struct ByteRows {
  const uint8_t* source;
  Index source_stride;
  Index rows;
  Index columns;
  uint8_t* target;
  Index target_stride;
};

// For rows of at least one T. The last move overlaps the one before it.
template <class T>
LW_INLINE void copy_in_steps(ByteRows work, uint8_t flip) {
  T flips;
  __builtin_memset(&flips, flip, sizeof flips);
  const Index last = work.columns - Index{sizeof(T)};
  for (; work.rows > 0; --work.rows) {
    write<T>(read<T>(work.source) ^ flips, work.target);
    for (Index j = sizeof(T); j < last; j += sizeof(T))
      write<T>(read<T>(work.source + j) ^ flips, work.target + j);
    write<T>(read<T>(work.source + last) ^ flips, work.target + last);
    work.source += work.source_stride;
    work.target += work.target_stride;
  }
}

void copy_bytes(const uint8_t* source, Index source_stride, Index rows, Index columns, uint8_t flip,
                uint8_t* target, Index target_stride) {
  using Sixteen = uint8_t __attribute__((vector_size(16)));
  const ByteRows work{source, source_stride, rows, columns, target, target_stride};
  if (columns >= kVectorBytes) return copy_in_steps<U32>(work, flip);
  if (columns >= 16) return copy_in_steps<Sixteen>(work, flip);
  if (columns >= 8) return copy_in_steps<uint64_t>(work, flip);
  if (columns >= 4) return copy_in_steps<uint32_t>(work, flip);
  if (columns >= 1) copy_in_steps<uint8_t>(work, flip);
}

template <int kPieces>
LW_INLINE void join_pieces(const BytePieces work) {
  using Sixteen = uint8_t __attribute__((vector_size(kPieceStep)));
  const Sixteen flips = Sixteen{} + work.flip;
  const Index pieces = kPieces == 0 ? work.pieces : kPieces;
  const uint8_t* source = work.source;
  uint8_t* target = work.target;
  for (Index row = 0; row < work.rows; ++row) {
    for (Index i = 0; i < pieces; ++i) {
      const uint8_t* from = source + i * work.piece_stride;
      uint8_t* to = target + i * work.columns;
      write<Sixteen>(read<Sixteen>(from) ^ flips, to);
      if (kPieces == 0 && work.columns > kPieceStep)
        write<Sixteen>(read<Sixteen>(from + kPieceStep) ^ flips, to + kPieceStep);
    }
    source += work.source_stride;
    target += work.target_stride;
  }
}

void join_pieces(const BytePieces& work) {
  work.pieces == 3 && work.columns <= kPieceStep ? join_pieces<3>(work) : join_pieces<0>(work);
}

LW_INLINE void interleave_vector(const uint8_t* const (&rows)[kDotDepth], Index column, Index count,
                                 U32 flips, U32 fillers, uint8_t* target) {
  U32 x[kDotDepth];
  LW_UNROLL
  for (int i = 0; i < kDotDepth; ++i)
    x[i] = rows[i] == nullptr ? fillers : load_first_bytes(rows[i] + column, count) ^ flips;
  interleave_bytes(x);
  LW_UNROLL
  for (int i = 0; i < kDotDepth; ++i) write(x[i], target + i * kVectorBytes);
}

void interleave(const uint8_t* const* sources, Index count, Index stride, Index columns,
                uint8_t flip, uint8_t filler, uint8_t* target) {
  const uint8_t* const rows[] = {sources[0], sources[1], sources[2], sources[3]};
  const U32 flips = splat_bytes(flip);
  const U32 fillers = splat_bytes(filler);
  for (Index run = 0; run < count; ++run) {
    const Index end = run * stride + columns;
    Index column = run * stride;
    for (; column + kVectorBytes <= end; column += kVectorBytes, target += kVectorBytes * kDotDepth)
      interleave_vector(rows, column, kVectorBytes, flips, fillers, target);
    if (column < end) interleave_vector(rows, column, end - column, flips, fillers, target);
    target += (end - column) * kDotDepth;
  }
}

LW_TIER_END
