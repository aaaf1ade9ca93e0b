#include "dispatch/layer_handle.h"

#include <new>

#include "dispatch/checks.h"
#include "dispatch/saved/format.h"

lw_status lw::make_handle(Index room, OwnedLayer& handle) {
  std::byte* memory = allocate_long_lived(Index{sizeof(lw_layer)} + room).release();
  if (memory == nullptr)
    return fail(LW_OUT_OF_MEMORY, "no memory for a layer of %" PRId64 " bytes", room);
  handle.reset(new (memory) lw_layer);
  return LW_OK;
}

lw_status lw_layer_query(const lw_layer* layer, lw_layer_info* info) {
  using namespace lw;
  LW_REQUIRE(layer != nullptr, "layer is null");
  LW_TRY(check_result("info", info));
  const Layer& packed = *layer->packed;
  info->operation = packed.operation();
  info->name = packed.name();
  info->weight_format = packed.weight_format();
  info->rank = packed.rank;
  info->input_channels = packed.input_channels;
  info->output_channels = packed.output_channels;
  const auto given = [](const lw_encoding& encoding) {
    return is_byte(encoding) ? encoding : lw_encoding{encoding.type, 0, 0};
  };
  info->input = given(packed.input);
  info->output = given(packed.output);
  info->saved_size = sizeof(Preamble) + bytes_of(packed).size();
  return LW_OK;
}

void lw_layer_destroy(lw_layer* layer) {
  if (layer != nullptr) lw::unmap(layer->mapping);
  std::free(layer);
}
