// Text that comes from users' files and arguments.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

namespace lanewise::bench {

// fmt::format, with its body compiled once rather than in every file.
std::string formatted_from(fmt::string_view pattern, fmt::format_args arguments);
template <class... Arguments>
std::string formatted(fmt::format_string<const Arguments&...> pattern,
                      const Arguments&... arguments) {
#if FMT_VERSION >= 100000
  return formatted_from(pattern.get(), fmt::make_format_args(arguments...));
#else
  return formatted_from(pattern, fmt::make_format_args(arguments...));
#endif
}
std::string join(const std::vector<std::string>& parts, std::string_view separator);

std::string lower_case(std::string text);
// Of spaces, tabs and no-break spaces.
std::string trimmed(std::string_view text);
// Empty text is one empty part.
std::vector<std::string> split(std::string_view text, char separator);

// Control characters become spaces, so that a name cannot break a line or drive a terminal.
std::string printable(std::string_view text);

// From what spreadsheets save: UTF-8, UTF-16 or Windows-1252.
std::string to_utf8(std::string_view bytes);

}  // namespace lanewise::bench
