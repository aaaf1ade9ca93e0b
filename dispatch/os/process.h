// The process that the library finds itself in.
#pragma once

#include <cstdint>
#include <span>

namespace lw {

// It changes in the child of a fork.
int32_t process_id();
int32_t thread_id();

// Since some fixed moment. MinGW's steady_clock is the time of day, in microseconds.
int64_t nanoseconds_now();

// Null if it is not set. Where the system's own text is not UTF-8, it is converted into `room`.
const char* environment_variable(const char* name, std::span<char> room);

// Such a program, setuid for one, must take no paths from its caller.
bool is_privileged();

}  // namespace lw
