#include "dispatch/error.h"

#include <cstdarg>
#include <cstdio>

namespace lw {
namespace {

// A fixed buffer: reporting must work without memory, and leave no destructor to run after dlclose.
thread_local char message[1024];

}  // namespace

lw_status fail(lw_status status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return status;
}

const char* last_error() { return message; }

}  // namespace lw
