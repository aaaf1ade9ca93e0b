#include "bench/files.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "bench/text.h"

namespace lanewise::bench {
namespace {

[[noreturn]] void refuse_file(const char* verb, const std::string& path, int error) {
  throw std::runtime_error(formatted("cannot {} {}: {}", verb, path, std::strerror(error)));
}

}  // namespace

std::string read_file(const std::string& path) {
  if (std::filesystem::is_directory(path)) refuse_file("read", path, EISDIR);
  const std::ifstream file(std::filesystem::path(path), std::ios::binary);
  if (!file) refuse_file("read", path, errno);
  std::ostringstream contents;
  contents << file.rdbuf();
  return contents.str();
}

void write_file(const std::string& path, std::string_view contents) {
  std::ofstream file(std::filesystem::path(path), std::ios::binary);
  if (!(file << contents << std::flush)) refuse_file("write", path, errno);
}

}  // namespace lanewise::bench
