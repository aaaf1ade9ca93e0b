// Seeded descriptions that between them reach every kernel. `size` scales them: 1 suits an
// emulator, and 4 reaches past the cache blocks.
#pragma once

#include "reference/layer_case.h"
#include "reference/matmul_problem.h"

namespace lanewise::reference {

enum class Family {
  kDense,
  kConv,
  kPointwise,
  kFewOutputs,
  kNarrowGroups,
  kDepthwise,
  kTransposed,
  kWinograd,
  kPool,
  kThin,        // Few channels, in all or in a group, on long rows.
  kLongStride,  // Transposed.
};
constexpr int kFamilies = static_cast<int>(Family::kLongStride) + 1;

LayerCase random_layer(Family family, int64_t size, Random& random);
// Static int8, for a family that has weights and is not Winograd's.
constexpr Family kIntegerFamilies[] = {Family::kDense,     Family::kConv,
                                       Family::kPointwise, Family::kNarrowGroups,
                                       Family::kDepthwise, Family::kTransposed};
LayerCase random_integer_layer(Family family, int64_t size, Random& random);

// A dense layer on f32 inputs, with weights of any format but f32.
LayerCase random_compressed_dense(int32_t format, int64_t size, Random& random);

// In 16-bit fixed point, with channels enough for a convolution to take it.
constexpr Family kInt16Families[] = {Family::kDense, Family::kConv, Family::kPointwise,
                                     Family::kTransposed, Family::kWinograd};
LayerCase random_int16_layer(Family family, int64_t size, Random& random);

// For a backward pass, with a batch that may make many blocks of pixels.
constexpr Family kGradientFamilies[] = {
    Family::kConv,         Family::kPointwise, Family::kFewOutputs,
    Family::kNarrowGroups, Family::kDepthwise, Family::kTransposed,
    Family::kWinograd,     Family::kPool,      Family::kThin};
LayerCase random_gradient_layer(Family family, int64_t size, Random& random);

MatmulCase random_matmul(int64_t size, Random& random);

}  // namespace lanewise::reference
