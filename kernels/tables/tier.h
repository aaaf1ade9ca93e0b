// A tier is a row of tables, one for each family of kernels. Tiers may share tables.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

// Each is in the header of its family's name.
struct GemmKernels;
struct WindowKernels;
struct WinogradKernels;
struct ActivationKernels;
struct RowKernels;
struct MathKernels;
struct AxisKernels;
struct GradientKernels;
struct ConvertKernels;
struct ByteKernels;
struct DecodingKernels;
struct Int8Kernels;
struct BlockwiseKernels;
struct RepackedKernels;
struct Int8WinogradKernels;
struct Int16Kernels;

struct Kernels {
  const GemmKernels* gemm;
  const WindowKernels* window;
  const WinogradKernels* winograd;
  const ActivationKernels* activation;
  const RowKernels* rowwise;
  const MathKernels* math;
  const AxisKernels* axis;
  const GradientKernels* gradient;
  const ConvertKernels* convert;
  const ByteKernels* bytes;
  const DecodingKernels* decoding;
  const Int8Kernels* int8;
  const BlockwiseKernels* blockwise;
  // These three may be null. The first two are in int8.h.
  const RepackedKernels* repacked;
  const RepackedKernels* byte_pairs;
  const Int8WinogradKernels* int8_winograd;
  const Int16Kernels* int16;
};

}  // namespace lw
