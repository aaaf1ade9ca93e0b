// The plugin's calls to the operating system.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <system_error>

namespace lanewise::onnx {

constexpr size_t kHugePage = size_t{2} << 20;

// They take room only once they are written. Null if there is not enough.
void* map_pages(size_t bytes);
void unmap_pages(void* start, size_t bytes);

// It is advice, which only Linux takes.
void prefer_huge_pages(void* start, size_t bytes);

// The C library would keep it for its own next use.
void return_free_memory();

// Read-only. Null, with `error` set, if that fails.
std::shared_ptr<void> map_file(const std::filesystem::path& path, size_t size,
                               std::error_code& error);

}  // namespace lanewise::onnx
