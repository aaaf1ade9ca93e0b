#pragma once

#include <set>

#include "adapters/onnxruntime/engine.h"

namespace lanewise::onnx {

// docs/onnxruntime.md describes each.
struct Options {
  std::string isa;
  int64_t threads = 0;
  int64_t algorithm = LW_CONV_AUTO;
  bool is_int16 = false;
  std::string report;
  std::set<std::string, std::less<>> excluded;
  // These are the engine's.
  bool flushes_to_zero = false;
  bool saves_context = false;
  bool embeds_context = false;
  std::string context_path;
};

// Throws for a name or a value that it does not know.
Options read_options(const OrtSessionOptions* session);

}  // namespace lanewise::onnx
