#include <lanewise/saved.h>

#include <cstring>

#include "api/checks.h"
#include "api/layer_handle.h"
#include "api/saved/format.h"
#include "dispatch/error.h"

namespace lw {
namespace {

lw_status check_load(uint64_t flags, lw_layer** layer) {
  LW_REQUIRE(layer != nullptr, "layer is null");
  return check_flags(flags, LW_LOAD_IN_PLACE | LW_LOAD_SKIP_CHECKSUM);
}

lw_status adopt(const char* source, std::span<const std::byte> saved, uint64_t flags,
                OwnedLayer& handle, lw_layer*& layer) {
  LW_TRY(check_contents(source, saved, (flags & LW_LOAD_SKIP_CHECKSUM) == 0));
  handle->packed = reinterpret_cast<const Layer*>(saved.data() + sizeof(Preamble));
  layer = handle.release();
  return LW_OK;
}

}  // namespace
}  // namespace lw

lw_status lw_layer_save(const lw_layer* layer, const char* path) {
  LW_REQUIRE(layer != nullptr, "layer is null");
  return lw::save(*layer->packed, path);
}

lw_status lw_layer_save_to_memory(const lw_layer* layer, void* memory, size_t size) {
  using namespace lw;
  LW_REQUIRE(layer != nullptr, "layer is null");
  LW_REQUIRE(memory != nullptr, "memory is null");
  const std::span packed = bytes_of(*layer->packed);
  if (size < sizeof(Preamble) + packed.size()) {
    return fail(LW_BUFFER_TOO_SMALL, "size is %zu; this layer saves as %zu bytes", size,
                sizeof(Preamble) + packed.size());
  }
  const auto start = reinterpret_cast<uintptr_t>(memory);
  const auto own = reinterpret_cast<uintptr_t>(packed.data());
  LW_REQUIRE(start >= own + packed.size() || own >= start + sizeof(Preamble) + packed.size(),
             "memory overlaps the layer");
  const Preamble preamble = preamble_of(*layer->packed);
  std::memcpy(memory, &preamble, sizeof preamble);
  std::ranges::copy(packed, static_cast<std::byte*>(memory) + sizeof preamble);
  return LW_OK;
}

lw_status lw_layer_load(const char* path, uint64_t flags, lw_layer** layer) {
  using namespace lw;
  LW_TRY(check_load(flags, layer));
  InputFile file;
  LW_TRY(file.open(path));
  Preamble preamble{};
  LW_TRY(file.read(&preamble, std::min(file.size(), sizeof preamble)));
  LW_TRY(check_preamble(path, &preamble, file.size()));

  const bool maps = (flags & LW_LOAD_IN_PLACE) != 0;
  OwnedLayer handle;
  LW_TRY(make_handle(maps ? 0 : static_cast<Index>(file.size()), handle));
  LW_TRY(maps ? file.map(handle->mapping) : file.read(handle->room(), file.size()));
  return adopt(path, {maps ? handle->mapping.data() : handle->room(), file.size()}, flags, handle,
               *layer);
}

lw_status lw_layer_load_from_memory(const void* memory, size_t size, uint64_t flags,
                                    lw_layer** layer) {
  using namespace lw;
  LW_TRY(check_load(flags, layer));
  LW_REQUIRE(memory != nullptr || size == 0, "memory is null");
  const bool is_in_place = (flags & LW_LOAD_IN_PLACE) != 0;
  LW_REQUIRE(!is_in_place || reinterpret_cast<uintptr_t>(memory) % LW_LAYER_ALIGNMENT == 0,
             "memory is not aligned to %d bytes, so it cannot be used in place",
             LW_LAYER_ALIGNMENT);
  LW_TRY(check_preamble("the data", memory, size));
  OwnedLayer handle;
  LW_TRY(make_handle(is_in_place ? 0 : static_cast<Index>(size), handle));
  if (!is_in_place) memory = std::memcpy(handle->room(), memory, size);
  return adopt("the data", {static_cast<const std::byte*>(memory), size}, flags, handle, *layer);
}
