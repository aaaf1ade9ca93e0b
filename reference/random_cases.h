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
};
constexpr int kFamilies = static_cast<int>(Family::kPool) + 1;

LayerCase random_layer(Family family, int64_t size, Random& random);
MatmulCase random_matmul(int64_t size, Random& random);

}  // namespace lanewise::reference
