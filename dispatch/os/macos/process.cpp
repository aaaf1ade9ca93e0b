#include "dispatch/os/process.h"

#include <pthread.h>
#include <unistd.h>

namespace lw {

int32_t thread_id() {
  uint64_t id = 0;
  pthread_threadid_np(nullptr, &id);
  return static_cast<int32_t>(id & INT32_MAX);
}

bool is_privileged() { return issetugid() != 0; }

}  // namespace lw
