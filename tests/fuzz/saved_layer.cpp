// libFuzzer's target for the loader: `./dev fuzz`.
#include "tests/support/hostile_layer.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lanewise::testing;
  lanewise::reference::Octets saved(data, data + size);
  if (load_and_run(saved, {}) == LW_OK) return 0;
  refit(saved);
  load_and_run(saved, {});
  return 0;
}
