#pragma once

#include <string>
#include <string_view>

namespace lanewise::bench {

// Both throw, naming the file and the cause.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);

}  // namespace lanewise::bench
