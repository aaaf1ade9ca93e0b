#include "bench/text.h"

#include <algorithm>
#include <cstdarg>
#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

namespace lanewise::bench {
namespace {

// iconv would do this, but a static binary cannot load its converters.
void append_utf8(char32_t code, std::string& text) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr unsigned kLead[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[extra] | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::string from_utf16(std::string_view bytes, bool is_big_endian) {
  const auto unit = [&](size_t i) -> char32_t {
    if (i + 1 >= bytes.size()) return 0;
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    return is_big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t i = unit(0) == 0xFEFF ? 2 : 0; i + 1 < bytes.size(); i += 2) {
    char32_t code = unit(i);
    if (code >> 10 == 0x36 && unit(i + 2) >> 10 == 0x37) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(i) & 0x3FF));
    }
    append_utf8(code >> 11 == 0x1B ? U'\uFFFD' : code, text);
  }
  return text;
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u32string_view kAbove127 = U"€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ";
  std::string text;
  for (const unsigned char byte : bytes) {
    append_utf8(byte >= 0x80 && byte < 0xA0 ? kAbove127[byte - 0x80] : byte, text);
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  try {
    return !nlohmann::json(bytes).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char* characters = nullptr;
  const int length = vasprintf(&characters, pattern, arguments);
  va_end(arguments);
  if (length < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(void*)> owner(characters, std::free);
  return characters;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string trimmed(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00A0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string(text);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : separator).append(parts[i]);
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_c1 = byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    result += byte < 0x20 || byte == 0x7F || is_c1 ? ' ' : text[i];
    if (is_c1) ++i;
  }
  return result;
}

std::string to_utf8(std::string_view bytes) {
  const bool is_wide = bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0');
  if (bytes.starts_with("\xFF\xFE") || (is_wide && bytes[1] == '\0'))
    return from_utf16(bytes, false);
  if (bytes.starts_with("\xFE\xFF") || is_wide) return from_utf16(bytes, true);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return is_utf8(bytes) ? std::string(bytes) : from_windows_1252(bytes);
}

}  // namespace lanewise::bench
