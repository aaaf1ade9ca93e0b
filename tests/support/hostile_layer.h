// Loads bytes that may be anything, and runs whatever is accepted.
#pragma once

#include <lanewise/saved.h>

#include <cstring>

#include "api/saved/format.h"
#include "api/saved/header_rules.h"
#include "kernels/ops/pack.h"
#include "tests/support/exercise_layer.h"

namespace lanewise::testing {

// Few changes to a header leave its size right, so this gives it the size that it asks for.
inline void refit(reference::Octets& saved) {
  lw::Preamble preamble{};
  lw::Layer header;
  if (saved.size() < sizeof preamble + sizeof header) return;
  std::memcpy(&preamble, saved.data(), sizeof preamble);
  std::memcpy(static_cast<void*>(&header), &saved[sizeof preamble], sizeof header);
  header.name_bytes = 0;
  if (std::string_view(lw::find_invalid_field(header, 0)) != "sizes or offsets") return;
  lw::lay_out(header,
              {header.scale_offset != 0, header.bias_offset != 0, header.zero_points_offset != 0});
  if (header.size > 100'000) return;
  preamble.size = sizeof preamble + header.size;
  saved.resize(preamble.size, 0x3C);
  saved.shrink_to_fit();
  std::memcpy(saved.data(), &preamble, sizeof preamble);
  std::memcpy(&saved[sizeof preamble], &header, sizeof header);
}

inline lw_status load_and_run(const reference::Octets& saved, const Context& context) {
  lw_layer* loaded = nullptr;
  const lw_status status = lw_layer_load_from_memory(
      saved.data(), saved.size(), LW_LOAD_IN_PLACE | LW_LOAD_SKIP_CHECKSUM, &loaded);
  if (status != LW_OK) return status;
  const Layer layer(loaded);
  exercise(layer, 1, 1, context);
  exercise(layer, layer.info().rank == 0 ? 10 : 1, 6, context);
  return LW_OK;
}

}  // namespace lanewise::testing
