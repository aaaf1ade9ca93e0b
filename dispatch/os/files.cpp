// What is the same on every system.
#include "dispatch/os/files.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "dispatch/error.h"
#include "dispatch/os/process.h"

namespace lw {

lw_status fail_to(const char* action, const char* path, int error, const char* cause) {
  fail(LW_IO_ERROR, "cannot %s %.600s: %s", action, path,
       cause == nullptr ? std::strerror(error) : cause);
  errno = error;
  return LW_IO_ERROR;
}

void AtomicFile::name_temporary() {
  static constinit std::atomic<unsigned> counter = 0;
  std::snprintf(temporary_, sizeof temporary_, ".lanewise-%d-%u.tmp", process_id(), counter++);
}

void AtomicFile::write(const void* data, size_t size) {
  if (buffered_ + size > sizeof buffer_) write_through(buffer_, std::exchange(buffered_, 0));
  if (size > sizeof buffer_) return write_through(data, size);
  std::memcpy(buffer_ + buffered_, data, size);
  buffered_ += size;
}

}  // namespace lw
