// One block of memory, in huge pages where it fills them. Many small blocks would miss the TLB.
#pragma once

#include <cstddef>
#include <memory>

namespace lanewise::onnx {

class Memory {
 public:
  static constexpr int64_t kLineBytes = 64;

  static constexpr int64_t in_lines(int64_t bytes) {
    return (bytes + kLineBytes - 1) & -kLineBytes;
  }

  Memory() = default;
  // A large one takes room only where it is written, and returns it to the system when it ends.
  explicit Memory(int64_t bytes);

  std::byte* data() const { return start_.get(); }
  int64_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* start) const;

    void* mapping;
    size_t mapped_bytes;
  };

  std::unique_ptr<std::byte, Free> start_{nullptr, {}};
  int64_t size_ = 0;
};

}  // namespace lanewise::onnx
