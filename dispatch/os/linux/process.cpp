#include "dispatch/os/process.h"

#include <unistd.h>

#include <cstdlib>

namespace lw {

int32_t process_id() { return getpid(); }
int32_t thread_id() { return gettid(); }

const char* environment_variable(const char* name) { return std::getenv(name); }
const char* trusted_environment_variable(const char* name) { return secure_getenv(name); }

bool read_current_folder(std::span<char> path) {
  return getcwd(path.data(), path.size()) != nullptr;
}

}  // namespace lw
