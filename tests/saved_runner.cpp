// Runs a saved layer from a read-only mapping on every tier that this host has. Each line gives the
// tier, whether it has FMA, and the outputs' bytes in hexadecimal.
#include <cstdio>

#include "tests/support/exercise_layer.h"

int main(int count, char** arguments) try {
  using namespace lanewise;
  if (count != 2) throw std::runtime_error("usage: saved_runner FILE");
  const Layer layer = Layer::load(arguments[1], LW_LOAD_IN_PLACE);
  for (const lw_isa_info& isa : isas()) {
    if (isa.missing != nullptr) continue;
    std::printf("%s %s ", isa.name, isa.has_fma != 0 ? "fma" : "plain");
    for (const int64_t batch : {1, 9}) {
      for (const uint8_t byte : testing::exercise(layer, batch, 6, {isa.name, 1}))
        std::printf("%02x", byte);
    }
    std::printf("\n");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
