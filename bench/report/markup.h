// Text inside HTML or SVG.
#pragma once

#include <string>
#include <string_view>

namespace lanewise::bench {

inline std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    result += is_special ? "&#" + std::to_string(c) + ";" : std::string(1, c);
  }
  return result;
}

// `text` is escaped; `attributes` is markup, and starts with a space.
inline std::string element(const std::string& tag, std::string_view text,
                           const std::string& attributes = "") {
  return "<" + tag + attributes + ">" + escaped(text) + "</" + tag + ">";
}

}  // namespace lanewise::bench
