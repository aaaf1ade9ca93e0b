// lw_matmul for callers that have no status to return.
#pragma once

#include <lanewise/matmul.h>

namespace lanewise::blas {

// Computes a product whose sizes and strides are valid, on the default tier and threads.
void multiply(const lw_matmul_desc& desc);

}  // namespace lanewise::blas
