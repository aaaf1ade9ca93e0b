// The files that the library writes and maps. Paths are UTF-8 on Windows. Failures are
// LW_IO_ERROR, and leave errno set.
#pragma once

#include <lanewise/base.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace lw {

constexpr size_t kMaxPathBytes = 4096;
// macOS and Windows refuse a read or a write of gigabytes.
constexpr size_t kMostBytesACall = size_t{1} << 26;

// A descriptor, or a HANDLE.
#ifdef _WIN32
using FileHandle = intptr_t;
#else
using FileHandle = int;
#endif
constexpr FileHandle kNoFile = -1;

// Sets the message, which gives `cause` or else the words for `error`, and sets errno.
lw_status fail_to(const char* action, const char* path, int error, const char* cause = nullptr);

// Takes the place of a path when it is committed, and otherwise leaves no trace.
class AtomicFile {
 public:
  AtomicFile() = default;
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  lw_status open(const char* path);
  // A failure waits for commit().
  void write(const void* data, size_t size);
  lw_status commit();

 private:
  void write_through(const void* data, size_t size);
  // Chooses a name for `temporary_` that this process has not used.
  void name_temporary();

  const char* path_ = nullptr;
  char target_[kMaxPathBytes] = "";  // With links followed.
  char temporary_[48] = "";          // In the target's folder.
  const char* file_name_ = nullptr;
  FileHandle folder_ = kNoFile;
  FileHandle file_ = kNoFile;
  int error_ = 0;
  alignas(8) std::byte buffer_[4096];
  size_t buffered_ = 0;
};

class InputFile {
 public:
  InputFile() = default;
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  lw_status open(const char* path);
  size_t size() const { return size_; }
  // The first `size` bytes.
  lw_status read(void* target, size_t size) const;
  // Read-only, until unmap().
  lw_status map(std::span<const std::byte>& mapping) const;

 private:
  const char* path_ = nullptr;
  FileHandle file_ = kNoFile;
  size_t size_ = 0;
};

void unmap(std::span<const std::byte> mapping);

// False if it does not fit, or the current folder is unknown.
bool make_absolute(const char* path, std::span<char> absolute);

// Makes a writeable folder, with its parents, unless it is there.
lw_status prepare_folder(const char* path, std::span<char> absolute);

// Makes a folder with a new name in `parent`.
lw_status make_new_folder(const char* parent, std::span<char> path);

}  // namespace lw
