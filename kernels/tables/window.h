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

// The first output's first tap is input pixel `first` of `size`. Taps outside are left out.
struct DepthwiseAxis {
  Index first;
  Index size;
};

// A rectangle of one image's depthwise outputs. Along x, at most half of a window is outside.
struct DepthwiseBlock {
  Index rows;
  Index pixels;
  Index channels;
  Index channel_step;  // Whole panels, few enough for a tile's inputs to stay in L1.
  const float* input;  // The image's first pixel.
  Index input_stride;
  DepthwiseAxis y, x;
  Index y_taps;
  Index y_stride;
  Panels weights;
  Index output_width;  // Pixels from one row to the next.
  Output c;            // With no table.
};

using DepthwiseFn = void (*)(const DepthwiseBlock&);

// Vectors that each hold `lanes` outputs of a row, which may be those of several pixels. For a term
// of the first vector, lane i takes the element that lies sources[i] further on.
struct GatherBlock {
  Index rows = 0;
  Index safe_rows = 0;  // In these first ones, a whole vector may be read at any term.
  Index columns = 0;
  Index lanes = 0;
  Index inputs;            // From one vector's terms to the next's.
  const int32_t* sources;  // kPanel of them. They ascend over the lanes in use.
  SegmentedRows a;
  const float* weights;  // [vector][depth][the tier's lanes]
  Index depth;
  float divisor = 1;
  Output c;
};

using GatherFn = void (*)(const GatherBlock&);

struct StemRun {
  Index pixels;
  bool prefetches_outputs;
};

using StemFn = void (*)(const WindowBlock&, Panels weights, StemRun);

struct WindowKernels {
  void (*max_pool)(const WindowBlock&);
  // Unlike other sums, a block's sum starts at zero and is then added to `partial`: a mean over
  // millions of pixels would otherwise stall. Callers cut its blocks at fixed places.
  void (*average_pool)(const WindowBlock&, float divisor);
  // Groups of 1, 2, 4 or 8 channels in and out: element j ^ d meets the tap's row d of weights.
  void (*lane_groups[4])(const WindowBlock&, Panels weights);
  // Groups of kPanel in and out, with the bits of a product's tiles. Null unless that is a vector.
  void (*panel_groups)(const WindowBlock&, Panels weights);
  // Depthwise with a channel multiplier: element j / multiplier meets the tap's row of weights.
  void (*spread)(const WindowBlock&, Panels weights, Index multiplier);
  // The same bits as a product's tiles, and as the two pools.
  GatherFn gather_products;
  GatherFn gather_maxima;
  GatherFn gather_means;
  // gather_products for whole vectors of evenly spaced sources, and terms that come in fours.
  GatherFn gather_by_transposing;
  // The same bits as a product's tiles: [1, 2 or 3 channels][stride 1 or 2]. Each row is a run of
  // neighbours, at least stem_pixels. The input has no gaps, the sums end in this block,
  // the last panel's last vector has a column, and the residual is not the output.
  StemFn stem[3][2];
  Index stem_pixels;
  // The same bits as lane_groups[0], loading each input once: [3, 5 or 7 taps][stride 1 or 2].
  DepthwiseFn depthwise[3][2];
  Index depthwise_pixels;  // In their main tile.
  // Column j of each pixel takes element j / multiplier. The target's pixels are whole panels.
  void (*spread_channels)(const StridedRows<const float>& source, Index pixels, Index columns,
                          Index multiplier, float* target);
};

}  // namespace lw
