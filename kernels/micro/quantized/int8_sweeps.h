// The sums of a row of depthwise outputs, for CPUs whose few registers would leave a tile waiting
// on loads of weights. A sweep holds one vector's weights, and passes along the row's staged bands.
#pragma once

#include "kernels/micro/register_tile.h"

LW_TIER_BEGIN

constexpr int kBandRows = kHasDots ? 4 : 2;

template <class Sum>
LW_INLINE void add_band(Sum& sum, U32 inputs, U32 weights) {
  if constexpr (kHasDots) {
    add_dots(sum, dot_inputs(inputs), dot_weights(weights));
  } else {
    add_pair_products(sum, weights, inputs);
  }
}

// A term is one column of one band. Its weights lie 2 * kBytes after the term's before it.
template <int kVectors>
struct Sweep {
  static constexpr Index kBytes = kVectors * kVectorBytes;

  LW_INLINE void run(const Index* offsets, const uint8_t* weights, Index terms) const {
    Index done = (terms - 1) % kMostSweptTerms + 1;
    start<kMostSweptTerms>(offsets, weights, done);
    for (; done < terms; done += kMostSweptTerms)
      add<kMostSweptTerms, true>(offsets + done, weights + done * 2 * kBytes);
  }

  const uint8_t* inputs;
  Index step;  // From one pixel's inputs to the next's.
  const U32* initial;
  U32 (*sums)[kVectors];
  Index pixels;

 private:
  template <int kTerms>
  LW_INLINE void start(const Index* offsets, const uint8_t* weights, Index terms) const {
    if (terms == kTerms) return add<kTerms, false>(offsets, weights);
    if constexpr (kTerms > 1) start<kTerms - 1>(offsets, weights, terms);
  }

  template <int kTerms, bool kResumes>
  [[gnu::noinline]] void add(const Index* offsets, const uint8_t* weights) const {
    const Sweep row = *this;  // A copy, since a store of sums might change what is left in memory.
    Index places[kTerms];
    LW_UNROLL
    for (int t = 0; t < kTerms; ++t) places[t] = opaque(offsets[t] * kBytes);
    for (Index j = 0; j < kVectors; ++j) {
      U32 held[kTerms];
      LW_UNROLL
      for (int t = 0; t < kTerms; ++t)
        held[t] = read<U32>(weights + t * 2 * kBytes + j * kVectorBytes);
      const U32 first = row.initial[j];
      const uint8_t* pixel = row.inputs + j * kVectorBytes;
      for (Index i = 0; i < row.pixels; ++i, pixel = opaque(pixel + row.step)) {
        DotSum sum = start_dots(kResumes ? row.sums[i][j] : first);
        LW_UNROLL
        for (int t = 0; t < kTerms; ++t) add_band(sum, read<U32>(pixel + places[t]), held[t]);
        row.sums[i][j] = end_dots(sum);
      }
    }
  }
};

LW_TIER_END
