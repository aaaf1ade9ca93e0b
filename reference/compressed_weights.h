// Seeded weights in a published format, and the numbers that they stand for.
#pragma once

#include "reference/precision.h"
#include "reference/tensor.h"

namespace lanewise::reference {

using Octets = std::vector<uint8_t, PageAllocator<uint8_t>>;

Octets random_octets(int64_t size, Random& random);
Octets octets_of(const Tensor& values);

float f16_value(uint16_t bits);

// Rows of `depth` weights, one for each output.
struct CompressedWeights {
  CompressedWeights(const Precision& precision, int64_t outputs, int64_t depth, Random& random);

  // For 8-bit weights, this leaves out the channel's scale and zero point.
  float value(int64_t output, int64_t k) const;
  float zero_point(int64_t output) const;

  Precision precision;
  int64_t depth;
  Octets bytes;
  Tensor scales;
  Octets zero_points;
};

}  // namespace lanewise::reference
