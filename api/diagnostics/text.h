// Building text without allocating, and keeping users' names harmless within it.
#pragma once

#include <cstddef>
#include <span>

#include "dispatch/error.h"

namespace lw {

// Appends to a buffer, dropping what does not fit, and counts it all.
class Text {
 public:
  explicit Text(std::span<char> buffer) : buffer_(buffer) {
    if (!buffer.empty()) buffer[0] = '\0';
  }

  [[gnu::format(LW_PRINTF, 2, 3)]] Text& add(const char* format, ...);

  // As a JSON string, which is also safe for a terminal and stays on its line. Bytes that are not
  // UTF-8 become U+FFFD.
  Text& add_quoted(const char* text);

  // With a point whatever the locale.
  Text& add_decimal(double value, int width, int places);

  const char* data() const { return buffer_.data(); }
  size_t size() const { return size_; }

 private:
  std::span<char> buffer_;
  size_t size_ = 0;
};

// Enough for any one call's line, with the longest name fully escaped.
constexpr size_t kLineRoom = 4096;

}  // namespace lw
