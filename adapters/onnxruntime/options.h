#pragma once

#include "adapters/onnxruntime/engine.h"

namespace lanewise::onnx {

// docs/onnxruntime.md describes each.
struct Options {
  std::string isa;
  int64_t threads = 0;
  int64_t algorithm = LW_CONV_AUTO;
  bool is_int16 = false;
  std::string report;
  bool flushes_to_zero = false;
};

// Throws for a name or a value that it does not know.
Options read_options(const OrtSessionOptions* session);

}  // namespace lanewise::onnx
