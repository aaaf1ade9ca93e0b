// The process that the library finds itself in.
#pragma once

#include <cstdint>
#include <span>

namespace lw {

// It changes in the child of a fork.
int32_t process_id();
int32_t thread_id();

// Null if it is not set.
const char* environment_variable(const char* name);
// Also null in a privileged program, which must take no paths from its caller.
const char* trusted_environment_variable(const char* name);

// False if it does not fit, or is unknown.
bool read_current_folder(std::span<char> path);

}  // namespace lw
