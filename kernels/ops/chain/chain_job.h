// Runs a chain in bands of rows, so that the tensors between its layers stay in L2.
//
// A unit is some rows of one image's output, or some whole images. For each band of those, every
// layer in turn runs its usual job on just the rows that the next one lacks:
//
//     input      1x1       3x3      1x1     output
//              kept  ---.
//              kept  ---+-> new ---> band          The rows that two bands share are moved to the
//      --->    new   ---+-> new ---> band          top of their buffer, so only a unit's first band
//      --->    new   ---'                          repeats any work.
#pragma once

#include "kernels/ops/chain/chain.h"
#include "kernels/ops/job.h"

namespace lw {

class ChainJob final : public Job {
 public:
  // It follows from the layers alone.
  static bool applies(const Chain& chain);

  ChainJob(const Machine& machine, const Chain& chain);
  void run(Index unit, std::byte* scratch) const override;

  // False if the layers would do better one by one. Their tensors then fit in the threads' share of
  // most_scratch_bytes.
  bool pays() const { return pays_; }
  // At least scratch_bytes, and no less than for any smaller batch or image.
  Index most_scratch_bytes() const;

 private:
  // Something for each layer's output.
  template <class T>
  using ByLayer = std::array<T, kMaxChainLayers>;

  struct Stage {
    Axis axis;                          // That of the rows.
    Index granule;                      // A band of Winograd's starts a row of tiles.
    Index input_pixels, output_pixels;  // In a row.
    double cost;                        // Cycles for a row.
    Buffer<std::byte> buffer;
  };

  // Bands and units count rows over the whole batch. Beyond one image, they are whole images.
  ByLayer<Index> rows_for(Index band) const;
  Index buffer_bytes(Index band) const;
  double cost_of(Index unit_rows) const;
  Index even_rows(Index total, Index limit) const;
  Index count_units(Index unit_rows) const;
  Index choose_band(Index weight_bytes) const;
  void choose_units(Index fewest_rows);

  Range inputs_of(size_t layer, Range outputs) const;
  void run_band(Range images, Range rows, ByLayer<Range>& held, bool is_first,
                std::byte* scratch) const;
  void run_layer(size_t layer, Range images, Range rows, const ByLayer<Range>& held, bool is_first,
                 std::byte* scratch) const;

  Index row_bytes(size_t layer) const {
    return product(stages_[layer].output_pixels, output_pixel_bytes(chain_.runs[layer]));
  }
  Index height() const { return stages_[last_].axis.output; }

  Machine alone_;  // With one thread.
  const Chain& chain_;
  size_t last_;
  int axis_;
  ByLayer<Stage> stages_ = {};
  Index band_rows_ = 0;
  Index unit_rows_ = 0;
  Index layer_scratch_bytes_ = 0;
  Buffer<std::byte> layer_scratch_;
  bool pays_ = false;
};

}  // namespace lw
