#include "dispatch/os/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "dispatch/error.h"

namespace lw {
namespace {

static_assert(kMaxPathBytes >= PATH_MAX, "realpath needs this much room");

lw_status check_regular(const char* action, const char* path, const struct stat& status) {
  if (S_ISREG(status.st_mode)) return LW_OK;
  if (S_ISDIR(status.st_mode)) return fail_to(action, path, EISDIR);
  return fail_to(action, path, EINVAL, "it is not a regular file");
}

bool reaches_disk(int file) {
#ifdef F_FULLFSYNC
  // macOS's fsync stops at the drive's cache. Not every file system offers more.
  if (fcntl(file, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(file) == 0;
}

}  // namespace

AtomicFile::~AtomicFile() {
  const int error = errno;
  if (file_ >= 0) close(file_);
  if (temporary_[0] != '\0') unlinkat(folder_, temporary_, 0);
  if (folder_ >= 0) close(folder_);
  errno = error;
}

lw_status AtomicFile::open(const char* path) {
  LW_REQUIRE(path != nullptr, "path is null");
  path_ = path;
  struct stat earlier {};
  const bool exists = stat(path, &earlier) == 0;
  if (exists) {
    LW_TRY(check_regular("write", path, earlier));
    // Renaming would overrule the file's own permissions.
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0 || realpath(path, target_) == nullptr)
      return fail_to("write", path, errno);
  } else if (lstat(path, &earlier) == 0) {
    return fail_to("write", path, ENOENT, "it is a link to nothing");
  } else if (std::snprintf(target_, sizeof target_, "%s", path) >= PATH_MAX) {
    return fail_to("write", path, ENAMETOOLONG);
  }
  char* slash = std::strrchr(target_, '/');
  file_name_ = slash == nullptr ? target_ : slash + 1;
  if (slash != nullptr) *slash = '\0';
  const char* folder = slash == nullptr ? "." : slash == target_ ? "/" : target_;
  folder_ = ::open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder_ < 0) return fail_to("write", path, errno);

  do {
    name_temporary();
    file_ = openat(folder_, temporary_, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (file_ < 0 && errno == EEXIST);
  if (file_ < 0) {
    temporary_[0] = '\0';
    return fail_to("write", path, errno);
  }
  if (exists) fchmod(file_, earlier.st_mode & 0777);
  return LW_OK;
}

void AtomicFile::write_through(const void* data, size_t size) {
  for (size_t done = 0; done < size && error_ == 0;) {
    const ssize_t count = ::write(file_, static_cast<const char*>(data) + done,
                                  std::min(size - done, kMostBytesACall));
    if (count < 0 && errno != EINTR) error_ = errno;
    if (count > 0) done += static_cast<size_t>(count);
  }
}

lw_status AtomicFile::commit() {
  write_through(buffer_, buffered_);
  if (error_ != 0) return fail_to("write", path_, error_);
  if (!reaches_disk(file_) || close(std::exchange(file_, -1)) != 0 ||
      renameat(folder_, temporary_, folder_, file_name_) != 0) {
    return fail_to("write", path_, errno);
  }
  temporary_[0] = '\0';
  fsync(folder_);  // Not every file system can, and the file is in place either way.
  return LW_OK;
}

InputFile::~InputFile() {
  const int error = errno;
  if (file_ >= 0) close(file_);
  errno = error;
}

lw_status InputFile::open(const char* path) {
  LW_REQUIRE(path != nullptr, "path is null");
  path_ = path;
  // Opening a pipe would otherwise wait for a writer.
  file_ = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status {};
  if (file_ < 0 || fstat(file_, &status) != 0) return fail_to("read", path, errno);
  size_ = static_cast<size_t>(status.st_size);
  return check_regular("read", path, status);
}

lw_status InputFile::read(void* target, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t count = pread(file_, static_cast<char*>(target) + done,
                                std::min(size - done, kMostBytesACall), static_cast<off_t>(done));
    if (count == 0) return fail_to("read", path_, EIO, "it shrank while being read");
    if (count < 0 && errno != EINTR) return fail_to("read", path_, errno);
    if (count > 0) done += static_cast<size_t>(count);
  }
  return LW_OK;
}

lw_status InputFile::map(std::span<const std::byte>& mapping) const {
  const void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_, 0);
  if (start == MAP_FAILED) return fail_to("map", path_, errno);
  mapping = {static_cast<const std::byte*>(start), size_};
  return LW_OK;
}

void unmap(std::span<const std::byte> mapping) {
  if (!mapping.empty()) munmap(const_cast<std::byte*>(mapping.data()), mapping.size());
}

bool make_absolute(const char* path, std::span<char> absolute) {
  char folder[PATH_MAX] = "";
  if (*path != '/' && getcwd(folder, sizeof folder) == nullptr) return false;
  const int length = std::snprintf(absolute.data(), absolute.size(), "%s%s%s", folder,
                                   *path == '/' ? "" : "/", path);
  return static_cast<size_t>(length) < absolute.size();
}

lw_status prepare_folder(const char* path, std::span<char> absolute) {
  char part[PATH_MAX];
  for (const char* end = path; *end++ != '\0';) {
    if (*end != '/' && *end != '\0') continue;
    std::snprintf(part, sizeof part, "%.*s", static_cast<int>(end - path), path);
    if (mkdir(part, 0777) != 0 && errno != EEXIST) return fail_to("make", path, errno);
  }
  struct stat status {};
  if (realpath(path, part) == nullptr || stat(part, &status) != 0 || access(part, W_OK) != 0)
    return fail_to("write in", path, errno);
  if (!S_ISDIR(status.st_mode)) return fail_to("write in", path, ENOTDIR);
  const size_t size = std::strlen(part) + 1;
  if (size > absolute.size()) return fail_to("write in", path, ENAMETOOLONG);
  std::memcpy(absolute.data(), part, size);
  return LW_OK;
}

lw_status make_new_folder(const char* parent, std::span<char> path) {
  const int length = std::snprintf(path.data(), path.size(), "%s/lanewise-XXXXXX", parent);
  if (static_cast<size_t>(length) >= path.size()) return fail_to("write in", parent, ENAMETOOLONG);
  return mkdtemp(path.data()) == nullptr ? fail_to("write in", parent, errno) : LW_OK;
}

}  // namespace lw
