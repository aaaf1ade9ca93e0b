#include "dispatch/os/files.h"

#include <windows.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <string_view>
#include <utility>

#include "dispatch/error.h"
#include "dispatch/os/process.h"
#include "dispatch/os/windows/wide_path.h"

namespace lw {
namespace {

// So that a file can be replaced or removed while we have it, as on the other systems.
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

HANDLE handle_of(FileHandle file) { return std::bit_cast<HANDLE>(file); }

int last_errno() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE: return EACCES;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER: return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME: return EINVAL;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    default: return EIO;
  }
}

// Folders open too, so that they can be refused by name.
FileHandle open_file(const char* path, DWORD access, DWORD disposition = OPEN_EXISTING,
                     SECURITY_ATTRIBUTES* security = nullptr) {
  WidePath wide;
  if (!wide.assign(path)) return kNoFile;
  return std::bit_cast<FileHandle>(CreateFileW(wide.data(), access, kShareAll, security,
                                               disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

void close_file(FileHandle& file) {
  if (file != kNoFile) CloseHandle(handle_of(std::exchange(file, kNoFile)));
}

// INVALID_FILE_ATTRIBUTES if there is nothing there. A link is not followed.
DWORD attributes_of(const char* path) {
  WidePath wide;
  return wide.assign(path) ? GetFileAttributesW(wide.data()) : INVALID_FILE_ATTRIBUTES;
}

bool make_folder(const char* path) {
  WidePath wide;
  return wide.assign(path) && CreateDirectoryW(wide.data(), nullptr) != 0;
}

lw_status check_regular(const char* action, const char* path, FileHandle file,
                        BY_HANDLE_FILE_INFORMATION& facts) {
  if (GetFileType(handle_of(file)) != FILE_TYPE_DISK)
    return fail_to(action, path, EINVAL, "it is not a regular file");
  if (GetFileInformationByHandle(handle_of(file), &facts) == 0)
    return fail_to(action, path, last_errno());
  const bool is_folder = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return is_folder ? fail_to(action, path, EISDIR) : LW_OK;
}

// With links followed.
bool read_final_path(FileHandle file, std::span<char> path) {
  wchar_t wide[kMaxPathBytes];
  const DWORD length = GetFinalPathNameByHandleW(handle_of(file), wide, kMaxPathBytes, 0);
  return length != 0 && length < kMaxPathBytes && to_utf8(wide, path);
}

bool rename_over(FileHandle file, const char* target) {
  WidePath wide;
  if (!wide.assign(target)) return false;
  alignas(FILE_RENAME_INFO) std::byte room[sizeof(FILE_RENAME_INFO) + sizeof wide] = {};
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(room);
  request->FileNameLength = static_cast<DWORD>(std::wcslen(wide.data()) * sizeof(wchar_t));
  std::memcpy(room + offsetof(FILE_RENAME_INFO, FileName), wide.data(), request->FileNameLength);
  const auto rename = [&](int kind, DWORD flags) {
    std::memcpy(room, &flags, sizeof flags);
    return SetFileInformationByHandle(handle_of(file), static_cast<FILE_INFO_BY_HANDLE_CLASS>(kind),
                                      room, sizeof room) != 0;
  };
  // Only NTFS has the first kind, which can replace a file that is in use. MinGW lacks these names.
  constexpr int kFileRenameInfoEx = 22;
  constexpr DWORD kReplace = 1;
  constexpr DWORD kPosixSemantics = 2;
  return rename(kFileRenameInfoEx, kReplace | kPosixSemantics) || rename(FileRenameInfo, kReplace);
}

}  // namespace

AtomicFile::~AtomicFile() {
  if (file_ != kNoFile && temporary_[0] != '\0') {
    FILE_DISPOSITION_INFO removal{TRUE};
    SetFileInformationByHandle(handle_of(file_), FileDispositionInfo, &removal, sizeof removal);
  }
  close_file(file_);
}

lw_status AtomicFile::open(const char* path) {
  LW_REQUIRE(path != nullptr, "path is null");
  path_ = path;
  if (!make_absolute(path, target_)) return fail_to("write", path, last_errno());
  SECURITY_ATTRIBUTES security{sizeof security, nullptr, FALSE};
  // For writing, since renaming would overrule the file's own permissions.
  file_ = open_file(path, FILE_WRITE_DATA | FILE_READ_ATTRIBUTES | READ_CONTROL);
  if (file_ != kNoFile) {
    BY_HANDLE_FILE_INFORMATION facts{};
    LW_TRY(check_regular("write", path, file_, facts));
    if ((attributes_of(path) & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
        !read_final_path(file_, target_)) {
      return fail_to("write", path, last_errno());
    }
    // The new file gets the old one's permissions. The buffer is idle until the first write.
    DWORD size = 0;
    if (GetKernelObjectSecurity(handle_of(file_), DACL_SECURITY_INFORMATION, buffer_,
                                sizeof buffer_, &size) != 0) {
      security.lpSecurityDescriptor = buffer_;
    }
    close_file(file_);
  } else if (const int error = last_errno(); error != ENOENT) {
    const DWORD attributes = attributes_of(path);
    const bool is_folder =
        attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    return fail_to("write", path, is_folder ? EISDIR : error);
  } else if (attributes_of(path) != INVALID_FILE_ATTRIBUTES) {
    return fail_to("write", path, ENOENT, "it is a link to nothing");
  }

  const auto folder_length = static_cast<int>(std::strrchr(target_, '\\') - target_);
  char beside[sizeof target_ + sizeof temporary_];
  do {
    name_temporary();
    std::snprintf(beside, sizeof beside, "%.*s\\%s", folder_length, target_, temporary_);
    file_ = open_file(beside, GENERIC_WRITE | DELETE, CREATE_NEW, &security);
  } while (file_ == kNoFile && last_errno() == EEXIST);
  return file_ == kNoFile ? fail_to("write", path, last_errno()) : LW_OK;
}

void AtomicFile::write_through(const void* data, size_t size) {
  for (size_t done = 0; done < size && error_ == 0;) {
    DWORD count = static_cast<DWORD>(std::min(size - done, kMostBytesACall));
    if (WriteFile(handle_of(file_), static_cast<const char*>(data) + done, count, &count,
                  nullptr) == 0) {
      error_ = last_errno();
    }
    done += count;
  }
}

lw_status AtomicFile::commit() {
  write_through(buffer_, buffered_);
  if (error_ != 0) return fail_to("write", path_, error_);
  if (FlushFileBuffers(handle_of(file_)) == 0) return fail_to("write", path_, last_errno());
  if (!rename_over(file_, target_)) {
    const int error = last_errno();
    return fail_to("write", path_, error,
                   error == EACCES ? "it is in use, or may not be replaced" : nullptr);
  }
  close_file(file_);
  return LW_OK;
}

InputFile::~InputFile() { close_file(file_); }

lw_status InputFile::open(const char* path) {
  LW_REQUIRE(path != nullptr, "path is null");
  path_ = path;
  file_ = open_file(path, GENERIC_READ);
  if (file_ == kNoFile) return fail_to("read", path, last_errno());
  BY_HANDLE_FILE_INFORMATION facts{};
  LW_TRY(check_regular("read", path, file_, facts));
  size_ = size_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
  return LW_OK;
}

lw_status InputFile::read(void* target, size_t size) const {
  if (SetFilePointerEx(handle_of(file_), {}, nullptr, FILE_BEGIN) == 0)
    return fail_to("read", path_, last_errno());
  for (size_t done = 0; done < size;) {
    DWORD count = static_cast<DWORD>(std::min(size - done, kMostBytesACall));
    if (ReadFile(handle_of(file_), static_cast<char*>(target) + done, count, &count, nullptr) == 0)
      return fail_to("read", path_, last_errno());
    if (count == 0) return fail_to("read", path_, EIO, "it shrank while being read");
    done += count;
  }
  return LW_OK;
}

lw_status InputFile::map(std::span<const std::byte>& mapping) const {
  HANDLE section = CreateFileMappingW(handle_of(file_), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (section == nullptr) return fail_to("map", path_, last_errno());
  const void* start = MapViewOfFile(section, FILE_MAP_READ, 0, 0, size_);
  const int error = last_errno();
  CloseHandle(section);  // The view keeps it.
  if (start == nullptr) return fail_to("map", path_, error);
  mapping = {static_cast<const std::byte*>(start), size_};
  return LW_OK;
}

void unmap(std::span<const std::byte> mapping) {
  if (!mapping.empty()) UnmapViewOfFile(mapping.data());
}

bool make_absolute(const char* path, std::span<char> absolute) {
  WidePath wide;
  if (!wide.assign(path)) return false;
  // People read these, so a path on a drive goes without its \\?\.
  const std::wstring_view full = wide.data();
  const bool is_on_drive = full.starts_with(LR"(\\?\)") && full.size() > 6 && full[5] == L':';
  return to_utf8(wide.data() + (is_on_drive ? 4 : 0), absolute);
}

lw_status prepare_folder(const char* path, std::span<char> absolute) {
  if (!make_absolute(path, absolute)) return fail_to("write in", path, last_errno());
  // A drive or a share cannot be made, so only the last of these counts.
  for (char* end = absolute.data(); (end = std::strchr(end, '\\')) != nullptr; *end++ = '\\') {
    *end = '\0';
    make_folder(absolute.data());
  }
  const int error = make_folder(absolute.data()) ? 0 : last_errno();
  const DWORD attributes = attributes_of(absolute.data());
  const bool exists = attributes != INVALID_FILE_ATTRIBUTES;
  const bool is_folder = exists && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  FileHandle folder = is_folder ? open_file(absolute.data(), FILE_ADD_SUBDIRECTORY) : kNoFile;
  if (folder != kNoFile) {
    close_file(folder);
    return LW_OK;
  }
  absolute[0] = '\0';
  return exists ? fail_to("write in", path, is_folder ? last_errno() : ENOTDIR)
                : fail_to("make", path, error);
}

lw_status make_new_folder(const char* parent, std::span<char> path) {
  for (unsigned count = 0;; ++count) {
    const int length =
        std::snprintf(path.data(), path.size(), "%s\\lanewise-%d-%u", parent, process_id(), count);
    if (static_cast<size_t>(length) >= path.size())
      return fail_to("write in", parent, ENAMETOOLONG);
    if (make_folder(path.data())) return LW_OK;
    if (last_errno() != EEXIST) return fail_to("write in", parent, last_errno());
  }
}

}  // namespace lw
