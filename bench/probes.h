// Measures what the machine can do at this moment.
#pragma once

#include <string>

#include "bench/probe_table.h"
#include "reference/tensor.h"

namespace lw {
const ProbeKernels& probes_for(const std::string& isa);
}  // namespace lw

namespace lanewise::bench {

// Operations a second on this tier: on floats, or exact ones on bytes.
double measure_peak(const std::string& isa, bool of_bytes, int64_t threads, double seconds);

// Reads a buffer as large as a shape's operands, so that it meets the same level of cache. It uses
// the host's best tier, and the number of streams that does best.
class BandwidthProbe {
 public:
  BandwidthProbe(double bytes, int64_t threads);

  // Bytes a second.
  double measure(double seconds) const { return measure(seconds, streams_); }

 private:
  double measure(double seconds, int64_t streams) const;

  const lw::ProbeKernels& kernels_;
  int64_t threads_;
  reference::Tensor data_;
  int64_t streams_ = 1;
};

}  // namespace lanewise::bench
