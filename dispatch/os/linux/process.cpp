#include "dispatch/os/process.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace lw {

// gettid() needs glibc 2.30.
int32_t thread_id() { return static_cast<int32_t>(syscall(SYS_gettid)); }

bool is_privileged() { return getauxval(AT_SECURE) != 0; }

}  // namespace lw
