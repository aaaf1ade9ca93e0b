#include "kernels/ops/conv/gather_job.h"

#include <utility>

#include "kernels/ops/conv/depthwise_job.h"
#include "kernels/ops/epilogue.h"

namespace lw {
namespace {

bool has_dense_input(const LayerRun& run) { return run.input_stride == run.layer.input_channels; }

}  // namespace

GatherJob::Packing GatherJob::packing_for(const Machine& machine, const LayerRun& run) {
  const Layer& layer = run.layer;
  const Index lanes = machine.kernels.gemm->lanes;
  const Index inputs = layer.group_inputs();
  if (layer.group_outputs() == 1 && inputs % 4 == 0 && layer.groups % lanes == 0)
    return {lanes, 1, true};
  const Index groups =
      std::min({layer.groups, lanes / layer.group_outputs(), (lanes - 1) / inputs + 1});
  const bool is_dense = has_dense_input(run) && run.output_stride == layer.output_channels &&
                        run.epilogue.residual_stride == layer.output_channels;
  if (groups < layer.groups || !is_dense || layer.is_transposed || layer.is_global)
    return {groups, 1};
  const Index room = lanes - 1 - (groups - 1) * inputs;
  return {groups, std::min(lanes / layer.output_channels,
                           room / product(run.axes[2].stride, layer.input_channels) + 1)};
}

bool GatherJob::applies(const Machine& machine, const LayerRun& run) {
  const Layer& layer = run.layer;
  if (layer.rank == 0 || layer.depth() > kMostGatheredTerms) return false;
  const Packing packing = packing_for(machine, run);
  const Index lanes = machine.kernels.gemm->lanes;
  switch (layer.algorithm) {
    case Algorithm::kPanels:
      // A call for each group would take longer than its short sums.
      return packing.groups * packing.pixels > 1 ||
             (packing.groups == 1 && layer.groups > 1 && layer.depth() < kFewestGroupTerms);
    case Algorithm::kSpread:
    case Algorithm::kLaneGroups:
      if (layer.group_inputs() > 1 || packing.groups < layer.groups) return false;
      // Only with a panel's lanes can the sliding kernel take part of a vector at full speed.
      return lanes == kPanel ? packing.pixels > (DepthwiseJob::applies(run) ? 2 : 1)
                             : layer.output_channels < lanes;
    case Algorithm::kMaxPool:
    case Algorithm::kAveragePool: return packing.pixels > 1 && layer.taps() <= kMaxBlockTaps;
    default: return false;
  }
}

GatherJob::GatherJob(const Machine& machine, const LayerRun& run)
    : RegionJob(run),
      kernels_(*machine.kernels.window),
      vector_lanes_(machine.kernels.gemm->lanes),
      packing_(packing_for(machine, run)) {
  kernel_ = packing_.pixels > 1 ? "pixel-lanes" : "group-lanes";
  if (run.batch == 0) return;
  const Index outputs = packing_.groups * layer_.group_outputs();
  for (Index lane = 0; lane < packing_.pixels * outputs; ++lane) {
    const Index pixel = lane / outputs;
    const Index group = lane % outputs / layer_.group_outputs();
    sources_[lane] = static_cast<int32_t>(pixel * run.axes[2].stride * layer_.input_channels +
                                          group * layer_.group_inputs());
  }
  // A slice's weights stay in L1.
  const Index vector_floats = layer_.depth() * vector_lanes_;
  const Index vectors = even_piece(divide_up(layer_.groups, packing_.groups),
                                   machine.caches.l1 / 2 / kFloatBytes / vector_floats);
  slice_groups_ = vectors * packing_.groups;
  fold_ = packing_.pixels;
  const double cost = static_cast<double>(2 * vector_lanes_) / static_cast<double>(fold_ * outputs);
  cut(machine, divide_up(layer_.groups, slice_groups_), false, cost,
      std::min(fold_ * kMostBoxPixels, kMostFoldedBoxPixels));
  segments_ = reserve<Segment>(layer_.taps());
  if (!layer_.is_pool()) weights_ = reserve<float>(vectors * vector_floats);
  arrays_ = reserve<float>(2 * kPanel);
}

void GatherJob::set_out_weights(Range groups, float* target) const {
  const Index depth = layer_.depth();
  const Index outputs = layer_.group_outputs();
  // Only kPanels starts a new panel for each group.
  const Index group_columns = layer_.algorithm == Algorithm::kPanels ? kPanel : outputs;
  const float* packed = layer_.at<float>(layer_.weights_offset);
  for (Index group = groups.first; group < groups.end(); group += packing_.groups) {
    const Index count = std::min(packing_.groups, groups.end() - group) * outputs;
    // Spare lanes repeat the others.
    const float* columns[kPanel];
    for (Index lane = 0; lane < vector_lanes_; ++lane) {
      const Index column = (group + lane % count / outputs) * group_columns + lane % outputs;
      columns[lane] = packed + column / kPanel * depth * kPanel + column % kPanel;
    }
    for (Index k = 0; k < depth; ++k) {
      for (Index lane = 0; lane < vector_lanes_; ++lane) *target++ = columns[lane][k * kPanel];
    }
  }
}

Epilogue GatherJob::epilogue_of(Range groups, std::byte* scratch) const {
  Epilogue epilogue = shifted(run_.epilogue, 0, groups.first * layer_.group_outputs());
  float* repeated = arrays_.in(scratch);
  for (const float** array : {&epilogue.scale, &epilogue.bias}) {
    if (fold_ == 1 || *array == nullptr) continue;
    for (Index lane = 0; lane < kPanel; ++lane)
      repeated[lane] = (*array)[lane % layer_.output_channels];
    *array = std::exchange(repeated, repeated + kPanel);
  }
  return epilogue;
}

// Both the rows and the segments ascend.
Index GatherJob::safe_rows(const GatherBlock& block, Index first_input) const {
  if (block.a.segment_count == 0) return block.rows;
  if (!has_dense_input(run_)) return 0;
  const Segment& last = block.a.segments[block.a.segment_count - 1];
  const Index reach = first_input + (block.columns - 1) / block.lanes * block.inputs +
                      last.a_offset + last.depth - 1 + vector_lanes_;
  const Index room = run_.input_pixels() * run_.input_stride - reach;
  Index rows = block.rows;
  while (rows > 0 && block.a.rows.table[rows - 1] * run_.input_stride > room) --rows;
  return rows;
}

void GatherJob::run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const {
  const Index outputs = layer_.group_outputs();
  const Box terms = piece_at(0, terms_, terms_);
  const GatherFn kernel = layer_.algorithm == Algorithm::kMaxPool       ? kernels_.gather_maxima
                          : layer_.algorithm == Algorithm::kAveragePool ? kernels_.gather_means
                          : packing_.transposes ? kernels_.gather_by_transposing
                                                : kernels_.gather_products;
  for (Index slice = slices.first; slice < slices.end(); ++slice) {
    const Range groups = piece(slice, slice_groups_, layer_.groups);
    if (!layer_.is_pool()) set_out_weights(groups, weights_.in(scratch));
    const Index first_input = groups.first * layer_.group_inputs();
    GatherBlock block{
        .inputs = packing_.groups * layer_.group_inputs(),
        .sources = sources_.data(),
        .a = {{run_.input_floats() + first_input, run_.input_stride}, segments_.in(scratch)},
        .weights = weights_.in(scratch),
        .depth = layer_.depth(),
        .c = {{run_.output_floats() + groups.first * outputs, run_.output_stride},
              epilogue_of(groups, scratch)}};
    for (const Region& region : regions) {
      block.rows = region.pixels.count;
      block.columns = region.fold * groups.count * outputs;
      block.lanes = region.fold * packing_.groups * outputs;
      block.a.rows.table = input_pixels_.in(scratch) + region.pixels.first;
      block.c.rows.table = output_pixels_.in(scratch) + region.pixels.first;
      block.a.segment_count = list_segments(region, terms, segments_.in(scratch));
      block.safe_rows = safe_rows(block, first_input);
      if (layer_.algorithm == Algorithm::kAveragePool) block.divisor = divisor_of(region);
      kernel(block);
    }
  }
}

}  // namespace lw
