// Runs a layer of which nothing is known beforehand.
#pragma once

#include <lanewise/lanewise.hpp>

#include "reference/compressed_weights.h"

namespace lanewise::testing {

// Seeded inputs, `side` wide on each axis. Each buffer has its exact size, so that a sanitizer sees
// any access beyond it. Returns nothing if the run is refused or would be large.
inline std::vector<uint8_t> exercise(const Layer& layer, int64_t batch, int64_t side,
                                     const Context& context) {
  const lw_layer_info info = layer.info();
  auto run = make<lw_run_desc>();
  run.batch = batch;
  std::fill_n(run.input_size, info.rank, side);
  auto plan = make<lw_plan>();
  if (lw_layer_plan(context.get(), layer.get(), &run, &plan) != LW_OK) return {};
  int64_t inputs = batch * info.input_channels;
  int64_t outputs = batch * info.output_channels;
  for (int64_t axis = 0; axis < info.rank; ++axis) {
    inputs *= side;
    outputs *= plan.output_size[axis];
  }
  if (std::max(inputs, outputs) > 100'000 || plan.workspace_size > 1 << 24) return {};

  const auto bytes_of = [](const lw_encoding& encoding) {
    return encoding.type == LW_TYPE_U8 || encoding.type == LW_TYPE_S8 ? 1 : 4;
  };
  reference::Random random(1);
  std::vector<float> floats(bytes_of(info.input) == 4 ? inputs : 0);
  std::vector<uint8_t> bytes(bytes_of(info.input) == 1 ? inputs : 0);
  random.fill(floats);
  random.fill(bytes);
  std::vector<uint8_t> output(outputs * bytes_of(info.output));
  std::vector<std::byte> workspace(plan.workspace_size);
  run.input = floats.empty() ? static_cast<const void*>(bytes.data()) : floats.data();
  run.output = output.data();
  run.workspace = workspace.data();
  run.workspace_size = workspace.size();
  layer.run(run, context);
  return output;
}

}  // namespace lanewise::testing
