// A saved layer is this preamble and then the packed layer. docs/saved-format.md specifies both.
#pragma once

#include <lanewise/base.h>

#include <span>

#include "kernels/ops/layer.h"

namespace lw {

// The newest that can be read. A layer is saved in the lowest that can hold it, so that earlier
// releases keep opening what they can run.
constexpr uint32_t kFormatVersion = 2;

struct Preamble {
  char magic[8];
  uint32_t version;
  uint32_t checksum;  // Of all that follows the preamble.
  uint64_t size;      // Of the whole.
  uint64_t reserved[5];
};
static_assert(sizeof(Preamble) == kCacheLine);

Preamble preamble_of(const Layer& layer);

inline std::span<const std::byte> bytes_of(const Layer& layer) {
  return {reinterpret_cast<const std::byte*>(&layer), static_cast<size_t>(layer.size)};
}

// `start` holds the preamble, or all `size` bytes if they are fewer. Messages begin with `source`.
lw_status check_preamble(const char* source, const void* start, size_t size);

// For aligned bytes whose preamble has passed. Once this passes, no run can go out of bounds.
lw_status check_contents(const char* source, std::span<const std::byte> saved, bool verifies);

lw_status save(const Layer& layer, const char* path);

}  // namespace lw
