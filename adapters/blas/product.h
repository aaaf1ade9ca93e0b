// lw_matmul for callers that have no status to return.
#pragma once

#include <lanewise/matmul.h>

namespace lanewise::blas {

// A sum that is cut into several calls follows the library's rule for a long one: past this many
// terms it goes in blocks, whose sums are added in double precision.
constexpr int64_t kMostPlainTerms = 32768;
constexpr int64_t kLongSumBlock = 256;

// Computes a product whose sizes and strides are valid, on the default tier and threads.
void multiply(const lw_matmul_desc& desc);

}  // namespace lanewise::blas
