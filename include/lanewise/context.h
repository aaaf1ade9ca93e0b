/* A context says where work runs: on which tier and on which threads.
 *
 * Wherever a call takes a context, null means the default tier on the calling thread. Threads may
 * share a context; while its pool is busy, other calls run on their own thread.
 */
#ifndef LANEWISE_CONTEXT_H
#define LANEWISE_CONTEXT_H

#include <lanewise/base.h>

LW_C_BEGIN

typedef struct lw_context lw_context;

typedef void (*lw_task_fn)(void* task_data, int64_t index);

/* Must call task(task_data, i) once for each i in [0, count), and return when all have returned.
 * Tasks never wait for each other, so any order will do, on any threads or on one. `count` is at
 * most the context's threads. It is entered by every thread that shares the context, may itself
 * call the library, and must not throw. */
typedef void (*lw_parallel_for_fn)(void* user_data, int64_t count, lw_task_fn task,
                                   void* task_data);

/* One call that has computed. Its strings last until the hook returns. */
typedef struct lw_trace_event {
  size_t struct_size;
  const char* operation; /* Such as "matmul", "dense" or "conv". */
  const char* name;      /* The layer's, as the user gave it; else empty. */
  const char* shape;     /* For people. Its form may change. */
  const char* isa;
  const char* kernel;
  int64_t threads;
  int64_t start;       /* Nanoseconds on CLOCK_MONOTONIC. */
  int64_t nanoseconds; /* From then to the end. */
  double flops;        /* A count, by the direct method; 0 for a call without products or pools. */
  double bytes;        /* Of the operands and weights, each counted once. */
} lw_trace_event;

/* Runs on the calling thread, so on several at once if they share the context. It may call the
 * library, and must not throw. */
typedef void (*lw_trace_fn)(void* user_data, const lw_trace_event* event);

enum {
  /* Treat subnormal numbers as zero. Bits may then differ between x86 and ARM. */
  LW_CONTEXT_FLUSH_TO_ZERO = 1,
  /* Start the pool's threads in the first call that needs them, rather than at creation. */
  LW_CONTEXT_LAZY_THREADS = 2
};

enum { LW_MAX_THREADS = 1024 };

typedef struct lw_context_desc {
  size_t struct_size;
  /* The tier to use, such as "avx2". If null or empty: LANEWISE_ISA, else the best that the host
   * has. */
  const char* isa;
  /* Threads that work on a call, the caller's included. Default: LANEWISE_THREADS, else the CPUs
   * that affinity and quota allow. With parallel_for, the number of tasks it can run at once. At
   * most LW_MAX_THREADS. */
  int64_t threads;
  /* The caller's threads, in place of a pool. Both pointers are kept. */
  lw_parallel_for_fn parallel_for;
  void* parallel_for_data;
  uint64_t flags; /* LW_CONTEXT_* bits. */
  /* Optional: told of each call. Both pointers are kept. */
  lw_trace_fn trace;
  void* trace_data;
} lw_context_desc;

/* Creates a context, which the caller must destroy. A null `desc` takes every default. */
LW_API lw_status lw_context_create(const lw_context_desc* desc, lw_context** context);

/* Ends the context's threads and frees it. Accepts null. */
LW_API void lw_context_destroy(lw_context* context);

/* The tier's name, a static string. Null only for a null context under a bad LANEWISE_ISA. */
LW_API const char* lw_context_isa(const lw_context* context);

/* The most threads that will work on one call. */
LW_API int64_t lw_context_threads(const lw_context* context);

/* How a call would run, with this context and these sizes. Planning is cheap, and allocates
 * nothing. A layer's or a chain's workspace never shrinks as the batch or the image grows, so that
 * of the largest serves for all. A workspace keeps nothing from one call to the next. */
typedef struct lw_plan {
  size_t struct_size;
  const char* kernel;     /* The kernel's name, a static string. */
  size_t workspace_size;  /* Bytes, at any alignment, with which the call allocates nothing. */
  int64_t threads;        /* How many threads the call is worth. */
  int64_t output_size[3]; /* Of a convolution or pool, outermost axis first; 0 past its rank. */
  int64_t units;          /* The pieces of work that those threads share. */
} lw_plan;

LW_C_END

#endif
