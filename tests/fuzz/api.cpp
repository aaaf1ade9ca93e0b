// libFuzzer's target for the C API. A call either refuses cleanly, or matches the reference within
// buffers that have their exact size. One too large to run is only planned.
#include "tests/fuzz/fields.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lanewise::fuzz;
  Fields fields(data, size);
  constexpr std::array kParts{fuzz_layer,    fuzz_matmul, fuzz_tensors,
                              fuzz_formulas, fuzz_chain,  fuzz_gradients};
  kParts[fields.choice(kParts.size())](fields);
  return 0;
}
