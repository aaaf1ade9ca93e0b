#include "kernels/ops/gradient/input_gradient.h"

#include "kernels/ops/conv/algorithm.h"
#include "kernels/ops/gradient/strided_copy.h"
#include "kernels/ops/pack.h"
#include "kernels/ops/weight_index.h"

namespace lw {
namespace {

// At stride 1, a transposed convolution is an ordinary one with its taps reversed, and ordinary
// ones have the faster kernels.
bool reverses_in_place(const Axis& axis) {
  return axis.stride == 1 && std::max(axis.pad_begin, axis.pad_end) < axis.reach();
}

Axis adjoint_of(Axis axis, bool was_transposed, bool is_transposed) {
  std::swap(axis.input, axis.output);
  axis.output_padding = 0;
  if (is_transposed) {
    // The inputs that no window reached.
    axis.output_padding =
        axis.output + axis.pad_begin + axis.pad_end - axis.inputs_under(axis.input);
    return axis;
  }
  if (!was_transposed) axis.pad_begin = axis.reach() - 1 - axis.pad_begin;
  axis.pad_end = std::max<Index>(axis.inputs_under(axis.output) - axis.pad_begin - axis.input, 0);
  return axis;
}

Algorithm choose_algorithm(const Layer& layer, Index asked, const Sizes& size) {
  if (asked == LW_CONV_WINOGRAD && winograd_applies(layer)) return winograd_algorithm(layer, size);
  const bool repays_packing = volume(size) >= kFewestWinogradGradientPixels;
  return asked == LW_CONV_AUTO && repays_packing ? fastest_algorithm(layer, size)
                                                 : direct_algorithm(layer);
}

}  // namespace

Adjoint::Adjoint(const BackwardPass& pass, Index algorithm) : pass_(pass), source_(pass.weights) {
  const LayerRun& run = pass.forward;
  const bool was_transposed = run.layer.is_transposed != 0;
  const bool is_transposed = !was_transposed && !std::ranges::all_of(run.axes, reverses_in_place);
  header_.rank = run.layer.rank;
  header_.is_transposed = is_transposed ? 1 : 0;
  header_.input_channels = run.layer.output_channels;
  header_.output_channels = run.layer.input_channels;
  header_.groups = run.layer.groups;
  Sizes size{};
  for (int i = 0; i < kAxes; ++i) {
    axes_[i] = adjoint_of(run.axes[i], was_transposed, is_transposed);
    header_.axes[i] = static_cast<const WindowAxis&>(axes_[i]);
    size[i] = axes_[i].output;
  }
  header_.algorithm = choose_algorithm(header_, algorithm, size);
  lay_out(header_, {});
  packing_ = header_;
  packing_.is_transposed = was_transposed ? 0 : 1;
  std::swap(source_.input_stride, source_.output_stride);
}

bool Adjoint::weights_count() const {
  return header_.is_winograd() && (lw::weights_count(pass_.forward.layer, pass_.weights) ||
                                   lw::weights_count(packing_, source_));
}

LayerRun Adjoint::run_of(const Layer& layer) const {
  LayerRun run{layer,
               pass_.forward.batch,
               axes_,
               pass_.output_gradient.start,
               pass_.output_gradient.stride,
               pass_.input_gradient.start,
               pass_.input_gradient.stride};
  run.epilogue.residual_stride = layer.output_channels;
  return run;
}

// The other algorithms have few outputs or narrow groups, and so few weights.
Index Adjoint::pieces() const {
  if (header_.algorithm != Algorithm::kPanels && !header_.is_winograd()) return 1;
  return header_.groups * divide_up(header_.group_outputs(), piece_outputs());
}

void Adjoint::pack(const Kernels& kernels, Index index, std::byte* layer) const {
  const Index group_pieces = divide_up(header_.group_outputs(), piece_outputs());
  const Range outputs = piece(index % group_pieces, piece_outputs(), header_.group_outputs());
  auto* weights = reinterpret_cast<float*>(layer + header_.weights_offset);
  if (header_.algorithm == Algorithm::kPanels)
    return pack_panels(kernels, index / group_pieces, outputs, weights);
  if (header_.is_winograd()) return pack_winograd(packing_, source_, outputs, weights);
  std::fill(layer + header_.weights_offset, layer + header_.size, std::byte{});
  pack_floats(packing_, source_, layer);
}

void Adjoint::pack_panels(const Kernels& kernels, Index group, Range outputs, float* target) const {
  const Index inputs = header_.group_inputs();
  const Index panel_floats = header_.depth() * kPanel;
  const bool reverses = packing_.is_transposed != 0;
  const Index tap_stride = (reverses ? -inputs : inputs) * kPanel;
  const Sizes kernel{axes_[0].kernel, axes_[1].kernel, axes_[2].kernel};
  const Sizes& kernel_stride = source_.kernel_stride;
  const float* source =
      static_cast<const float*>(source_.weights) +
      WeightIndex(packing_, source_).of_output(group * header_.group_outputs() + outputs.first);
  target += (group * round_up(header_.group_outputs(), kPanel) + outputs.first) * header_.depth();

  if (header_.taps() == 1 && source_.output_stride == 1)
    return kernels.gemm->pack(source, source_.input_stride, inputs, outputs.count, target,
                              panel_floats);

  const auto pack_whole = [&](Index first, Index panels, Index width) {
    CopyAxis axes[] = {{inputs, source_.input_stride, kPanel},
                       {panels, kPanel * source_.output_stride, panel_floats},
                       {width, source_.output_stride, 1},
                       {kernel[0], kernel_stride[0], kernel[1] * kernel[2] * tap_stride},
                       {kernel[1], kernel_stride[1], kernel[2] * tap_stride},
                       {kernel[2], kernel_stride[2], tap_stride}};
    const Index first_tap = reverses ? panel_floats + tap_stride : 0;
    copy_strided(kernels, source + first * kPanel * source_.output_stride,
                 target + first * panel_floats + first_tap, axes);
  };
  const Index whole = outputs.count / kPanel;
  if (whole > 0) pack_whole(0, whole, kPanel);
  if (outputs.count % kPanel == 0) return;
  std::fill_n(target + whole * panel_floats, panel_floats, 0.0F);
  pack_whole(whole, 1, outputs.count % kPanel);
}

InputGradientJob::InputGradientJob(const Machine& machine, const Adjoint& adjoint, std::byte* layer,
                                   const Job& job)
    : kernels_(machine.kernels), adjoint_(adjoint), layer_(layer), job_(job) {
  kernel_ = job.kernel();
  threads_ = job.threads();
  early_units_ = job.units() == 0 ? 0 : adjoint.pieces();
  units_ = early_units_ + job.units();
  reserve<std::byte>(job.scratch_bytes());
}

void InputGradientJob::run(Index unit, std::byte* scratch) const {
  if (unit < early_units_) return adjoint_.pack(kernels_, unit, layer_);
  job_.run(unit - early_units_, scratch);
}

}  // namespace lw
