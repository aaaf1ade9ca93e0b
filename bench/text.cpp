// So that fmt need not be built for the target.
#define FMT_HEADER_ONLY

#include "bench/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>
#include <sstream>

namespace lanewise::bench {
namespace {

// utfcpp converts from code units. iconv would take the bytes, but a static command cannot load its
// converters.
std::string from_utf16(std::string_view bytes, size_t high_byte) {
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2)
    units += static_cast<char16_t>(uint8_t(bytes[i + high_byte]) << 8 |
                                   uint8_t(bytes[i + 1 - high_byte]));
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::invalid_utf16&) {  // A spreadsheet has cut a cell in mid-character.
    std::ranges::replace_if(
        units, [](char16_t unit) { return unit >> 11 == 0x1B; }, u'\uFFFD');
    return utf8::utf16to8(units);
  }
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u32string_view kAbove127 = U"€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ";
  std::u32string codes;
  for (const uint8_t byte : bytes) codes += byte >> 5 == 4 ? kAbove127[byte - 0x80] : byte;
  return utf8::utf32to8(codes);
}

}  // namespace

std::string formatted_from(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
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
  std::vector<std::string> parts;
  std::istringstream stream(std::string(text) + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string printable(std::string_view text) {
  std::u32string codes = utf8::utf8to32(utf8::replace_invalid(text));
  std::ranges::replace_if(
      codes, [](char32_t c) { return c < 0x20 || (c >= 0x7F && c < 0xA0); }, ' ');
  return utf8::utf32to8(codes);
}

std::string to_utf8(std::string_view bytes) {
  // UTF-16 starts with its mark, or with a letter of which one byte is zero.
  const size_t zero = bytes.substr(0, 2).find('\0');
  const bool is_wide = bytes.size() >= 2 && zero != bytes.npos && bytes[0] != bytes[1];
  std::string text = bytes.starts_with("\xFF\xFE")   ? from_utf16(bytes, 1)
                     : bytes.starts_with("\xFE\xFF") ? from_utf16(bytes, 0)
                     : is_wide                       ? from_utf16(bytes, zero)
                                                     : std::string(bytes);
  if (utf8::starts_with_bom(text)) text.erase(0, 3);
  return utf8::is_valid(text) ? text : from_windows_1252(text);
}

}  // namespace lanewise::bench
