// libFuzzer's target for lists of shapes. A bad one must be refused with an error that names it.
#include "bench/shape_csv.h"

#include <cmath>
#include <cstring>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lanewise::bench;
  std::vector<Shape> shapes;
  try {
    std::vector<std::string> ignored;
    shapes = read_shape_csv({reinterpret_cast<const char*>(data), size}, "fuzzed.csv", &ignored);
  } catch (const std::runtime_error& error) {
    if (std::strstr(error.what(), "fuzzed.csv") == nullptr) std::abort();
  }
  for (const Shape& shape : shapes) {
    if (shape.describe().empty() || !std::isfinite(shape.flops()) || !(shape.bytes() > 0))
      std::abort();
    // Whatever is accepted must run.
    if (shape.bytes() < 2e4 && shape.flops() < 1e5) shape.make_problem()->compute({});
  }
  return 0;
}
