// What a caller's lw_layer points to.
#pragma once

#include <lanewise/layer.h>

#include "dispatch/os/files.h"
#include "dispatch/os/memory.h"
#include "kernels/ops/layer.h"

// The library's allocation starts with this, and holds the packed layer too unless the caller or a
// file does.
struct alignas(LW_LAYER_ALIGNMENT) lw_layer {
  const lw::Layer* packed = nullptr;
  std::span<const std::byte> mapping;

  std::byte* room() { return reinterpret_cast<std::byte*>(this + 1); }
};

namespace lw {

struct DestroyLayer {
  void operator()(lw_layer* layer) const { lw_layer_destroy(layer); }
};
using OwnedLayer = std::unique_ptr<lw_layer, DestroyLayer>;

// With `room` bytes after it.
lw_status make_handle(Index room, OwnedLayer& handle);

}  // namespace lw
