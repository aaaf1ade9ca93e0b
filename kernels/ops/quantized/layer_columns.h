// A layer's weights and its arrays by column, as one run needs them.
#pragma once

#include "kernels/ops/conv/geometry.h"
#include "kernels/tables/int8.h"
#include "kernels/tables/tier.h"

namespace lw {

// B and what goes with it, from some column on. Each array but the weights may be null.
struct Columns {
  const uint8_t* weights;
  const int32_t* initial_sums;
  const int32_t* zero_points;
  const float* scale;
  const float* bias;
};

// The packed arrays suit the layer's own input. For a run that brings another encoding, they are
// worked out again in scratch memory.
class LayerColumns {
 public:
  // The inputs are read as s8, or else as u8.
  LayerColumns(const Kernels& kernels, const LayerRun& run, bool is_signed)
      : convert_(*kernels.convert), run_(run), is_signed_(is_signed) {}
  LayerColumns(const Kernels& kernels, const LayerRun& run)
      : LayerColumns(kernels, run, kernels.int8->takes_signed_inputs) {}

  Index scratch_bytes(Index columns) const {
    return run_.is_recoded ? 2 * round_up(columns, kPanel) * kFloatBytes : 0;
  }
  // The weights start `offset` bytes on.
  Columns find(Range channels, Index offset, std::byte* scratch) const;

 private:
  const ConvertKernels& convert_;
  const LayerRun& run_;
  bool is_signed_;
};

}  // namespace lw
