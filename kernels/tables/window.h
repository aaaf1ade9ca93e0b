// Pools, and convolutions whose groups are narrower than a vector. A lane is a channel.
//
// A row is an output pixel and a segment is a tap, of which output (i, j) takes element j. Weights
// are in panels of kPanel channels, with one row for each tap and input of a group.
#pragma once

#include "kernels/tables/common.h"

namespace lw {

struct WindowBlock {
  Index rows;
  Index columns;
  SegmentedRows a;
  PartialSums partial;
  Output c;
};

struct Panels {
  const float* start;
  Index stride;
};

// A row of depthwise outputs. Here each segment is a row of taps. The first pixel's first tap is
// input pixel `first` of `width`. Up to half of the taps may lie outside, and are left out.
struct DepthwiseRow {
  Index pixels;
  Index channels;
  SegmentedRows a;  // Its rows are the input's pixels, with no table.
  Index first;
  Index width;
  Panels weights;
  Output c;
};

using DepthwiseRowFn = void (*)(const DepthwiseRow&);

struct WindowKernels {
  void (*max_pool)(const WindowBlock&);
  // Unlike other sums, a block's sum starts at zero and is then added to `partial`: a mean over
  // millions of pixels would otherwise stall. Callers cut its blocks at fixed places.
  void (*average_pool)(const WindowBlock&, float divisor);
  // Groups of 1, 2, 4 or 8 channels in and out: element j ^ d meets the tap's row d of weights.
  void (*lane_groups[4])(const WindowBlock&, Panels weights);
  // Depthwise with a channel multiplier: element j / multiplier meets the tap's row of weights.
  void (*spread)(const WindowBlock&, Panels weights, Index multiplier);
  // The same bits as lane_groups[0], loading each input once: [3, 5 or 7 taps][stride 1 or 2].
  DepthwiseRowFn depthwise_row[3][2];
  Index depthwise_row_granule;  // They take only multiples of this many channels.
};

}  // namespace lw
