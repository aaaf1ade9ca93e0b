// The macros that all of a tier's code uses.
#pragma once

// Set for `portable` where other tiers exist. Hardly a host runs it, so it had better be small.
#ifndef LW_COMPACT
#define LW_COMPACT false
#endif

#define LW_INLINE inline __attribute__((always_inline))
// Arrays of accumulators stay in registers only if every loop over them is unrolled. A compact tier
// gives that up in the sources that define LW_MAY_STAY_ROLLED.
#if LW_COMPACT && defined(LW_MAY_STAY_ROLLED)
#define LW_UNROLL
#else
#define LW_UNROLL _Pragma("GCC unroll 64")
#endif
#define LW_NO_UNROLL _Pragma("GCC unroll 1")

// Names the one symbol that a tier's object exports, such as gemm_avx2.
#define LW_TIER_SYMBOL(family) LW_JOIN(family, LW_TIER)
#define LW_JOIN(family, tier) LW_JOIN_EXPANDED(family, tier)
#define LW_JOIN_EXPANDED(family, tier) family##_##tier
