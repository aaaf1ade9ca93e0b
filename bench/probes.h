// Measures what the machine can do at this moment.
#pragma once

#include <lanewise/quantize.h>

#include <string>

#include "bench/probe_table.h"
#include "bench/trust.h"
#include "reference/tensor.h"

namespace lw {
const ProbeKernels& probes_for(std::string_view isa);
}  // namespace lw

namespace lanewise::bench {

// The LW_COMPUTE_* that a plan's kernel multiplies in, each of which has a peak of its own.
inline int32_t arithmetic_of(std::string_view kernel) {
  if (kernel.starts_with("int8")) return LW_COMPUTE_INT8;
  return kernel.find("int16") == std::string_view::npos ? LW_COMPUTE_F32 : LW_COMPUTE_INT16;
}

// Operations a second on this tier, in the arithmetic of an LW_COMPUTE_*.
Reading measure_peak(const std::string& isa, int32_t compute, int64_t threads, double seconds);

// Reads a buffer as large as a shape's operands, so that it meets the same level of cache. It uses
// the host's best tier, and the number of streams that does best.
class BandwidthProbe {
 public:
  BandwidthProbe(double bytes, int64_t threads);

  // Bytes a second.
  Reading measure(double seconds) const { return measure(seconds, streams_); }

 private:
  Reading measure(double seconds, int64_t streams) const;

  const lw::ProbeKernels& kernels_;
  int64_t threads_;
  reference::Tensor data_;
  int64_t streams_ = 1;
};

}  // namespace lanewise::bench
