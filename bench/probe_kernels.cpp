#include "bench/probe_table.h"
#include "kernels/simd/integers.h"

LW_TIER_BEGIN

Index compute(Index steps, float* result) {
  // Enough chains to cover four pipes of latency four, where the registers allow.
  constexpr int kChains = kRegisters == 32 ? 24 : 14;
  const F32 factor = splat(*result);
  F32 chains[kChains];
  LW_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = splat(static_cast<float>(i + 1) * *result);
  for (Index step = 0; step < steps; ++step) {
    LW_UNROLL
    for (int i = 0; i < kChains; ++i) {
      if constexpr (kHasFma) {
        chains[i] = mul_add(factor, factor, chains[i]);
      } else {
        chains[i] = i % 2 == 0 ? chains[i] * factor : chains[i] + factor;
      }
    }
  }
  LW_UNROLL
  for (int i = 1; i < kChains; ++i) chains[0] = chains[0] + chains[i];
  *result = first_lane(chains[0]);
  return steps * kChains * kLanes * (kHasFma ? 2 : 1);
}

Index compute_bytes(Index steps, float* result) {
  constexpr int kChains = kLanes == kPanel ? 24 : 10;
  const U32 dwords = view<U32>(splat(*result));
  const DotOperand inputs = dot_inputs(dwords);
  const DotOperand weights = dot_weights(dwords);
  DotSum chains[kChains];
  LW_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = start_dots(dwords + i);
  for (Index step = 0; step < steps; ++step) {
    LW_UNROLL
    for (DotSum& chain : chains) add_dots(chain, inputs, weights);
  }
  U32 total{};
  LW_UNROLL
  for (const DotSum& chain : chains) total ^= end_dots(chain);
  *result = first_lane(to_float(total));
  return steps * kChains * kLanes * kDotDepth * 2;
}

Index compute_int16(Index steps, float* result) {
  constexpr int kChains = kRegisters == 32 ? 24 : 12;
  const float pairs[4] = {*result};
  const Float4 inputs = load_float4(pairs);
  const auto weights = pair_weights(view<U32>(splat(*result)));
  U32 chains[kChains];
  LW_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = view<U32>(splat(*result)) + i;
  for (Index step = 0; step < steps; ++step) {
    LW_UNROLL
    for (U32& chain : chains) add_lane_pairs<0>(chain, inputs, weights);
  }
  U32 total{};
  LW_UNROLL
  for (const U32& chain : chains) total ^= chain;
  *result = first_lane(to_float(total));
  return steps * kChains * kLanes * (2 / kPairParts) * 2;
}

void read_streams(const float* data, Index count, Index streams, float* result) {
  constexpr int kVectors = 8;
  constexpr Index kStep = kVectors * kLanes;
  const Index length = count / streams;
  F32 sums[kVectors];
  LW_UNROLL
  for (F32& sum : sums) sum = zero();
  for (Index i = 0; i < length; i += kStep) {
    for (Index at = i; at < count; at += length) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) sums[j] = sums[j] + load(data + at + j * kLanes);
    }
  }
  LW_UNROLL
  for (int j = 1; j < kVectors; ++j) sums[0] = sums[0] + sums[j];
  *result = fold<plus>(sums[0]);
}

LW_TIER_END

namespace lw {

extern constinit const ProbeKernels LW_TIER_SYMBOL(probes) = {compute, compute_bytes, compute_int16,
                                                              read_streams};

}  // namespace lw
