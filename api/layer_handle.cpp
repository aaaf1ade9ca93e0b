#include "api/layer_handle.h"

#include <new>

#include "api/entry.h"
#include "api/saved/format.h"
#include "kernels/ops/weight_formats.h"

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
  Result<lw_layer_info> result;
  LW_TRY(result.open("info", info));
  const Layer& packed = *layer->packed;
  result->operation = packed.operation();
  result->name = packed.name();
  result->weight_format = packed.is_pool() ? "" : format_of(packed)->name;
  result->rank = packed.rank;
  result->input_channels = packed.input_channels;
  result->output_channels = packed.output_channels;
  const auto given = [](const lw_encoding& encoding) {
    return is_byte(encoding) ? encoding : lw_encoding{encoding.type, 0, 0};
  };
  result->input = given(packed.input);
  result->output = given(packed.output);
  result->saved_size = sizeof(Preamble) + bytes_of(packed).size();
  return result.commit();
}

void lw_layer_destroy(lw_layer* layer) {
  if (layer != nullptr) lw::unmap(layer->mapping);
  lw::deallocate(layer);
}
