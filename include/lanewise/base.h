/* Version, statuses and error messages. */
#ifndef LANEWISE_BASE_H
#define LANEWISE_BASE_H

#include <stddef.h>
#include <stdint.h>

/* Of these headers. lw_version() gives the library's. */
#define LW_VERSION_MAJOR 0
#define LW_VERSION_MINOR 1
#define LW_VERSION_PATCH 0

#if defined(__GNUC__) && !defined(_WIN32)
#define LW_API __attribute__((visibility("default")))
#else
#define LW_API
#endif

#ifdef __cplusplus
#define LW_C_BEGIN extern "C" {
#define LW_C_END }
#else
#define LW_C_BEGIN
#define LW_C_END
#endif

LW_C_BEGIN

typedef enum lw_status {
  LW_OK = 0,
  LW_INVALID_ARGUMENT = 1, /* The request makes no sense. */
  LW_UNSUPPORTED = 2,      /* It makes sense, but this host or this release cannot do it. */
  LW_OUT_OF_MEMORY = 3,
  LW_BUFFER_TOO_SMALL = 4,   /* The caller's workspace or layer memory is too small. */
  LW_IO_ERROR = 5,           /* A file could not be read or written; errno says why. */
  LW_CORRUPT = 6,            /* A saved layer is damaged, or is not one. */
  LW_NOT_FINITE = 7,         /* A finite check met NaN or infinity. */
  LW_STATUS_MAX = 0x7FFFFFFF /* Never returned. Later releases may add statuses below it. */
} lw_status;

/* The release, as "major.minor.patch". The string is static. */
LW_API const char* lw_version(void);

/* Why this thread's latest failed call failed. Valid until its next failure; never null. */
LW_API const char* lw_last_error(void);

LW_C_END

#endif
