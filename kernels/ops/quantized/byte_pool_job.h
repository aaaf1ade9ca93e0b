// Max and average pools, from bytes to bytes.
#pragma once

#include "kernels/ops/conv/region_job.h"
#include "kernels/ops/quantized/byte_jobs.h"

namespace lw {

class BytePoolJob final : public RegionJob {
 public:
  BytePoolJob(const Machine& machine, const LayerRun& run);

 private:
  void run_slices(Range slices, std::span<Region> regions, std::byte* scratch) const override;

  const ByteKernels& kernels_;
  Index slice_columns_ = 0;
  // A maximum keeps the input's encoding, and goes through this if the output's is another.
  bool has_table_ = false;
  LookupTable table_;
};

}  // namespace lw
