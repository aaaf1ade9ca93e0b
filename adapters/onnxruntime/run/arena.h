// The memory of a run's tensors. Each takes the lowest gap that holds it, so that the same few
// megabytes stay in the cache, and gives it back when the last view of it ends.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "adapters/onnxruntime/memory.h"

namespace lanewise::onnx {

class Arena;

struct Block {
  alignas(Memory::kLineBytes) std::byte cell[Memory::kLineBytes];  // For sizes and the like.
  Arena* arena;
  std::byte* start;
  int64_t bytes;
  int leases;
};

// Keeps a block from being used again. One run has one thread, so the count is plain.
class Lease {
 public:
  Lease() = default;
  explicit Lease(Block* block) : block_(block) {
    if (block_ != nullptr) ++block_->leases;
  }
  Lease(const Lease& other) : Lease(other.block_) {}
  Lease(Lease&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Lease& operator=(Lease other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  inline ~Lease();

  const Block* block() const { return block_; }

 private:
  Block* block_ = nullptr;
};

class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  Lease take(int64_t bytes);
  void give_back(Block* block);

  // For when no block is taken. Gives the most that was in use since the last such call.
  int64_t end_run();
  // Likewise. Returns memory to the system if far less is `needed` than has been used.
  void trim(int64_t needed);

 private:
  struct Chunk {
    Memory memory;
    std::vector<const Block*> blocks = {};  // By address.
    int64_t reach = 0;                      // In this run.
  };

  static bool fit(Block& block, Chunk& chunk);

  // Tensors cannot move, so a run that outgrows a chunk adds another. The next run has one again.
  std::vector<Chunk> chunks_;
  int64_t touched_ = 0;
  std::deque<Block> blocks_;
  std::vector<Block*> idle_;
};

Lease::~Lease() {
  if (block_ != nullptr && --block_->leases == 0) block_->arena->give_back(block_);
}

}  // namespace lanewise::onnx
