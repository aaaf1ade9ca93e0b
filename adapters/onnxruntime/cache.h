// A prepared part as bytes, for ep.context_enable. docs/saved-format.md specifies them.
#pragma once

#include "adapters/onnxruntime/graph.h"
#include "adapters/onnxruntime/memory.h"

namespace lanewise::onnx {

Memory write_cache(const Graph& part);

// `bytes` start a cache line. The part runs from them, and keeps their owner. It throws
// std::invalid_argument, with a message that begins with `source`, if they are damaged or newer.
Graph read_cache(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner,
                 const std::string& source);

// Of a whole cache, but for its preamble.
uint64_t cache_checksum(std::span<const std::byte> bytes);

}  // namespace lanewise::onnx
