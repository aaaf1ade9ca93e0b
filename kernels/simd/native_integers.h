// Picks the architecture's part of integers.h.
#pragma once

#include "kernels/simd/vector.h"

#if !defined(LW_HWY_TARGET)
#include "kernels/simd/integers_portable.h"
#elif HWY_ARCH_X86
#include "kernels/simd/integers_x86.h"
#else
#include "kernels/simd/integers_neon.h"
#endif
