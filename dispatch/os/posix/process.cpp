#include "dispatch/os/process.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>

namespace lw {

int32_t process_id() { return getpid(); }

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

const char* environment_variable(const char* name, std::span<char> /*room*/) {
  return std::getenv(name);
}

}  // namespace lw
