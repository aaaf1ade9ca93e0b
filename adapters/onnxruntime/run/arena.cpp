#include "adapters/onnxruntime/run/arena.h"

#include <algorithm>

namespace lanewise::onnx {
namespace {

constexpr int64_t kMegabyte = int64_t{1} << 20;

// Room that is never written costs only addresses.
int64_t with_room_to_grow(int64_t bytes) {
  return bytes + std::clamp<int64_t>(3 * bytes, kMegabyte / 4, 1024 * kMegabyte);
}

}  // namespace

bool Arena::fit(Block& block, Chunk& chunk) {
  std::byte* start = chunk.memory.data();
  auto next = chunk.blocks.begin();
  for (; next != chunk.blocks.end() && (*next)->start - start < block.bytes; ++next)
    start = (*next)->start + Memory::in_lines((*next)->bytes);
  const int64_t end = start - chunk.memory.data() + Memory::in_lines(block.bytes);
  if (end > chunk.memory.size()) return false;
  chunk.blocks.insert(next, &block);
  chunk.reach = std::max(chunk.reach, end);
  block.start = start;
  return true;
}

Lease Arena::take(int64_t bytes) {
  if (idle_.empty()) {
    idle_.reserve(2 * blocks_.size() + 1);  // So that giving back cannot fail.
    idle_.push_back(&blocks_.emplace_back());
  }
  Block& block = *idle_.back();
  block.arena = this;
  block.start = block.cell;
  block.bytes = bytes;
  for (size_t i = 0; bytes > Memory::kLineBytes; ++i) {
    if (i == chunks_.size()) {
      const int64_t last = chunks_.empty() ? 0 : chunks_.back().memory.size();
      chunks_.push_back({Memory(std::max(with_room_to_grow(bytes), last))});
    }
    if (fit(block, chunks_[i])) break;
  }
  idle_.pop_back();
  return Lease(&block);
}

void Arena::give_back(Block* block) {
  idle_.push_back(block);
  if (block->start == block->cell) return;
  for (Chunk& chunk : chunks_) std::erase(chunk.blocks, block);
}

int64_t Arena::end_run() {
  int64_t used = 0;
  for (Chunk& chunk : chunks_) used += std::exchange(chunk.reach, 0);
  touched_ = std::max(touched_, used);
  if (chunks_.size() > 1) {
    chunks_.clear();
    chunks_.push_back({Memory(with_room_to_grow(touched_))});
  }
  return used;
}

void Arena::trim(int64_t needed) {
  // Sizes that merely vary should not pay for fresh pages again and again.
  if (touched_ <= 4 * needed + 16 * kMegabyte) return;
  chunks_.clear();
  touched_ = 0;
}

}  // namespace lanewise::onnx
