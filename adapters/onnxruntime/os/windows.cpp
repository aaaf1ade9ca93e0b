#include <windows.h>

#include "adapters/onnxruntime/os/system.h"

namespace lanewise::onnx {

void* map_pages(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void unmap_pages(void* start, size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }

void prefer_huge_pages(void* /*start*/, size_t /*bytes*/) {}

// Windows' heap returns large blocks by itself.
void return_free_memory() {}

std::shared_ptr<void> map_file(const std::filesystem::path& path, size_t size,
                               std::error_code& error) {
  HANDLE file = CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE,
                            nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  const bool is_open = file != INVALID_HANDLE_VALUE;
  HANDLE section =
      is_open ? CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr) : nullptr;
  void* start = section == nullptr ? nullptr : MapViewOfFile(section, FILE_MAP_READ, 0, 0, size);
  error = {start == nullptr ? static_cast<int>(GetLastError()) : 0, std::system_category()};
  // The view keeps them.
  if (section != nullptr) CloseHandle(section);
  if (is_open) CloseHandle(file);
  if (start == nullptr) return nullptr;
  return {start, UnmapViewOfFile};
}

}  // namespace lanewise::onnx
