#include "adapters/onnxruntime/plan/plan.h"

namespace lanewise::onnx {

int64_t lay_out_arena(std::vector<Buffer>& buffers) {
  constexpr int64_t kLineFloats = 16;
  const auto end_of = [](const Buffer& buffer) {
    return buffer.place + (buffer.floats + kLineFloats - 1) / kLineFloats * kLineFloats;
  };
  std::vector<Buffer*> waiting;
  for (Buffer& buffer : buffers) {
    if (buffer.home == Buffer::Home::kArena && buffer.last_step >= 0) waiting.push_back(&buffer);
  }
  // The largest first, each in the lowest gap that holds it, so that the same memory stays cached.
  std::ranges::stable_sort(waiting, std::greater(), &Buffer::floats);
  std::vector<const Buffer*> placed;
  int64_t size = 0;
  for (Buffer* buffer : waiting) {
    for (const Buffer* other : placed) {
      if (other->last_step < buffer->first_step || buffer->last_step < other->first_step) continue;
      if (end_of(*buffer) <= other->place) break;
      buffer->place = std::max(buffer->place, end_of(*other));
    }
    placed.insert(std::ranges::upper_bound(placed, buffer->place, {}, &Buffer::place), buffer);
    size = std::max(size, end_of(*buffer));
    require(size < INT64_MAX / 16, "the tensors are too large");
  }
  return size;
}

}  // namespace lanewise::onnx
