#include "api/diagnostics/text.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdarg>
#include <cstdint>
#include <cstdio>

namespace lw {
namespace {

struct Character {
  uint32_t code;
  int bytes;
};

Character decode(const unsigned char* text) {
  constexpr Character kInvalid{0xFFFD, 1};
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const int bytes = std::countl_one(text[0]);
  if (bytes == 0) return {text[0], 1};
  if (bytes == 1 || bytes > 4) return kInvalid;
  uint32_t code = text[0] & 0x7F >> bytes;
  for (int i = 1; i < bytes; ++i) {
    if (text[i] >> 6 != 2) return kInvalid;
    code = code << 6 | (text[i] & 0x3F);
  }
  const bool is_surrogate = code >> 11 == 0xD800 >> 11;
  return code < kSmallest[bytes] || code > 0x10FFFF || is_surrogate ? kInvalid
                                                                    : Character{code, bytes};
}

// Controls, line separators, and the marks that reverse the text after them.
bool needs_escape(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xFFFD;
}

}  // namespace

Text& Text::add(const char* format, ...) {
  const std::span rest = buffer_.subspan(std::min(size_, buffer_.size()));
  va_list arguments;
  va_start(arguments, format);
  size_ += static_cast<size_t>(std::vsnprintf(rest.data(), rest.size(), format, arguments));
  va_end(arguments);
  return *this;
}

Text& Text::add_quoted(const char* text) {
  add("\"");
  while (*text != '\0') {
    const auto [code, bytes] = decode(reinterpret_cast<const unsigned char*>(text));
    if (needs_escape(code)) {
      add("\\u%04x", code);
    } else {
      add("%s%.*s", code == '"' || code == '\\' ? "\\" : "", bytes, text);
    }
    text += bytes;
  }
  return add("\"");
}

Text& Text::add_decimal(double value, int width, int places) {
  char digits[64] = "";
  std::to_chars(digits, std::end(digits) - 1, value, std::chars_format::fixed, places);
  return add("%*s", width, digits);
}

}  // namespace lw
