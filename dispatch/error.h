// Failures: a status for the program and a message for the person.
#pragma once

#include <lanewise/base.h>

#include <cinttypes>

// To MinGW's GCC, "printf" means an old C runtime's, which has no %zu.
#if defined(_WIN32) && !defined(__clang__)
#define LW_PRINTF gnu_printf
#else
#define LW_PRINTF printf
#endif

namespace lw {

// Sets this thread's message and returns `status`.
[[gnu::cold, gnu::format(LW_PRINTF, 2, 3)]] lw_status fail(lw_status status, const char* format,
                                                           ...);

const char* last_error();

}  // namespace lw

#define LW_TRY(call)                                                     \
  do {                                                                   \
    if (const lw_status status_ = (call); status_ != LW_OK) [[unlikely]] \
      return status_;                                                    \
  } while (false)

#define LW_REQUIRE(condition, ...)                         \
  do {                                                     \
    if (!(condition)) [[unlikely]]                         \
      return ::lw::fail(LW_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (false)
