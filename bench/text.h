// Small helpers for text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lanewise::bench {

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

std::string lower_case(std::string text);
std::string trimmed(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Control characters become spaces, so that a name cannot break a line or drive a terminal.
std::string printable(std::string_view text);

// UTF-8, from UTF-8 or UTF-16 with or without a byte-order mark, or else from Windows-1252.
std::string to_utf8(std::string_view bytes);

}  // namespace lanewise::bench
