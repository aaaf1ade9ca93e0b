/* A host that loads a library while it runs: host LIBRARY SCENARIO. It exits with 0 if all is well.
 * The scenario "unload" is for liblanewise, and the others for the BLAS adapter. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <lanewise/lanewise.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))
#define FIND(library, name) ((__typeof__(&(name)))dlsym(library, #name))

enum { kSide = 160, kCount = kSide * kSide, kRowMajor = 101, kPlain = 111, kTransposed = 112 };

void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int, float,
                 float*, int);
void cblas_sgemv(int, int, int, int, float, const float*, int, const float*, int, float, float*,
                 int);

static const char* path;
static void* library;
static float a[kCount], expected[kCount];

static int threads(void) {
  DIR* tasks = opendir("/proc/self/task");
  int count = -2;
  while (readdir(tasks) != NULL) ++count;
  closedir(tasks);
  return count;
}

/* A thread that has been joined may stay listed for a moment. */
static int threads_become(int count) {
  for (int i = 0; i < 1000 && threads() != count; ++i) usleep(10000);
  return threads() == count;
}

static void unload(void) {
  for (int round = 0; round < 200; ++round) {
    CHECK((library = dlopen(path, RTLD_NOW)) != NULL);
    lw_context* context = NULL;
    const lw_matmul_desc product = {.struct_size = sizeof product,
                                    .m = kSide,
                                    .n = kSide,
                                    .k = kSide,
                                    .a = a,
                                    .b = a,
                                    .c = expected};
    CHECK(FIND(library, lw_context_create)(NULL, &context) == LW_OK);
    CHECK(FIND(library, lw_matmul)(context, &product) == LW_OK && threads() >= 3);
    CHECK(FIND(library, lw_matmul)(NULL, NULL) == LW_INVALID_ARGUMENT);
    FIND(library, lw_context_destroy)(context);
    CHECK(dlclose(library) == 0 && dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
  }
  CHECK(threads_become(1));
}

static void multiply(float* c) {
  FIND(library, cblas_sgemm)
  (kRowMajor, kTransposed, kPlain, kSide, kSide, kSide, 1, a, kSide, a, kSide, 0, c, kSide);
  FIND(library, cblas_sgemv)(kRowMajor, kPlain, kSide, kSide, 1, a, kSide, a, 2, 1, c, 3);
}

static void* check_product(void* unused) {
  float* c = malloc(sizeof expected);
  multiply(c);
  for (int i = 0; i < kCount; ++i) CHECK(c[i] == expected[i]);
  free(c);
  return unused;
}

static void call_from_small_stacks(void) {
  pthread_t callers[200];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN > 65536 ? PTHREAD_STACK_MIN : 65536);
  for (int i = 0; i < 200; ++i)
    CHECK(pthread_create(&callers[i], &small, check_product, NULL) == 0);
  for (int i = 0; i < 200; ++i) pthread_join(callers[i], NULL);
}

static void fork_and_call(void) {
  const pid_t child = fork();
  check_product(NULL);
  if (child == 0) exit(0);
  int status = -1;
  CHECK(wait(&status) == child && status == 0);
}

static void round_upward(void) {
  fesetround(FE_UPWARD);
  check_product(NULL);
  CHECK(fegetround() == FE_UPWARD);
}

/* BLAS has no call that would end its workers, so it stays loaded, and must not start more. */
static void reload(void) {
  for (int round = 0; round < 200; ++round) {
    CHECK(dlclose(library) == 0 && (library = dlopen(path, RTLD_NOW)) != NULL);
    check_product(NULL);
  }
  CHECK(threads() == 3);
}

int main(int count, char** words) {
  CHECK(count == 3 && setenv("LANEWISE_THREADS", "3", 1) == 0);
  path = words[1];
  for (int i = 0; i < kCount; ++i) a[i] = 1 / (float)(i % 97 + 1);
  if (strcmp(words[2], "unload") == 0) {
    unload();
    return 0;
  }
  CHECK((library = dlopen(path, RTLD_NOW)) != NULL && threads() == 1);
  multiply(expected);
  CHECK(expected[1] > 0 && threads() == 3);
  const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"callers", call_from_small_stacks},
                   {"fork", fork_and_call},
                   {"rounding", round_upward},
                   {"reload", reload}};
  for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(words[2], scenarios[i].name) != 0) continue;
    scenarios[i].run();
    return 0;
  }
  return 2;
}
