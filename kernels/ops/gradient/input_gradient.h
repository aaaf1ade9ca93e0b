// A convolution's input gradient is its adjoint, applied to the output's gradient. That is a layer
// too: a transposed convolution for an ordinary one, and the reverse. So the call packs that layer
// in its workspace, and runs the job that any such layer would.
#pragma once

#include <lanewise/conv.h>

#include "kernels/ops/gradient/backward_pass.h"
#include "kernels/ops/job.h"

namespace lw {

class Adjoint {
 public:
  // `algorithm` is an LW_CONV_*. As a layer's, the choice ignores the batch.
  Adjoint(const BackwardPass& pass, Index algorithm);

  // Of which only the size is to be used, until it is packed.
  const Layer& header() const { return header_; }
  // Whether LW_CONV_AUTO would stay direct for these weights, which it reads.
  bool weights_count() const;
  // `layer` is a copy of the header, with room after it if the run is to be carried out.
  LayerRun run_of(const Layer& layer) const;

  // The weights are packed in pieces, which are independent.
  Index pieces() const;
  void pack(const Kernels& kernels, Index index, std::byte* layer) const;

 private:
  // A piece reads some cache lines in a row from each filter.
  Index piece_outputs() const { return header_.taps() == 1 ? 4 * kColumnStep : kColumnStep; }
  void pack_panels(const Kernels& kernels, Index group, Range outputs, float* target) const;

  const BackwardPass& pass_;
  std::array<Axis, kAxes> axes_;
  Layer header_;
  Layer packing_;  // It is transposed wherever the taps must be reversed.
  LayerSource source_;
};

// Packs the layer in its early units, and then runs `job`, which is that layer's. No layer's job
// has early units or shared memory of its own.
class InputGradientJob final : public Job {
 public:
  InputGradientJob(const Machine& machine, const Adjoint& adjoint, std::byte* layer,
                   const Job& job);
  void run(Index unit, std::byte* scratch) const override;

 private:
  const Kernels& kernels_;
  const Adjoint& adjoint_;
  std::byte* layer_;
  const Job& job_;
};

}  // namespace lw
