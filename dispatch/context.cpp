#include "dispatch/context.h"

#include <charconv>
#include <cstring>
#include <new>

#include "dispatch/checks.h"
#include "dispatch/host_cpu.h"
#include "dispatch/system_files.h"
#include "dispatch/tiers.h"

namespace lw {
namespace {

lw_status find_tier(const char* name, const Tier*& tier) {
  if (name != nullptr && *name != '\0') return choose_tier(host_features(), name, "isa", tier);
  return choose_tier(host_features(), std::getenv("LANEWISE_ISA"), "LANEWISE_ISA", tier);
}

// Leaves `threads` at 0 if the variable is not set.
lw_status threads_from_environment(Index& threads) {
  const char* text = std::getenv("LANEWISE_THREADS");
  if (text == nullptr || *text == '\0') return LW_OK;
  const char* end = text + std::strlen(text);
  LW_REQUIRE(
      std::from_chars(text, end, threads).ptr == end && threads >= 1 && threads <= LW_MAX_THREADS,
      "LANEWISE_THREADS is \"%.40s\"; it must be a whole number from 1 to %d", text,
      LW_MAX_THREADS);
  return LW_OK;
}

lw_context serial_context(const Tier& tier) {
  static const Caches kCaches = plausible_caches(read_caches(""));
  return {tier.name, {tier.kernels, kCaches, 1}, false, nullptr, nullptr, nullptr, nullptr,
          nullptr};
}

template <class T, class... Arguments>
T* create(Arguments... arguments) {
  std::byte* memory = allocate(sizeof(T)).release();
  return memory == nullptr ? nullptr : new (memory) T(arguments...);
}

template <class T>
void destroy(T* object) {
  if (object != nullptr) object->~T();
  std::free(object);
}

}  // namespace

constinit std::atomic<const lw_context*> null_context = nullptr;

lw_status set_up_null_context(const lw_context*& context) {
  const Tier* tier = nullptr;
  LW_TRY(find_tier(nullptr, tier));
  static const lw_context kContext = serial_context(*tier);
  null_context = context = &kContext;
  return LW_OK;
}

}  // namespace lw

lw_status lw_context_create(const lw_context_desc* desc, lw_context** context) {
  using namespace lw;
  static constexpr lw_context_desc kDefaults = {sizeof kDefaults, nullptr, 0,       nullptr,
                                                nullptr,          0,       nullptr, nullptr};
  if (desc == nullptr) desc = &kDefaults;
  LW_REQUIRE(context != nullptr, "context is null");
  LW_TRY(check_descriptor("desc", desc));
  LW_TRY(check_range("threads", desc->threads, 0, LW_MAX_THREADS));
  LW_TRY(check_flags(desc->flags, LW_CONTEXT_FLUSH_TO_ZERO | LW_CONTEXT_LAZY_THREADS));
  const Tier* tier = nullptr;
  LW_TRY(find_tier(desc->isa, tier));
  Index threads = desc->threads;
  if (threads == 0) LW_TRY(threads_from_environment(threads));
  const Index cpus = threads == 1 ? 1 : within_quota("", affinity_cpus());
  if (threads == 0) threads = std::min<Index>(cpus, LW_MAX_THREADS);

  auto* created = create<lw_context>(serial_context(*tier));
  if (created == nullptr) return fail(LW_OUT_OF_MEMORY, "no memory for a context");
  created->machine.threads = threads;
  created->flushes_to_zero = (desc->flags & LW_CONTEXT_FLUSH_TO_ZERO) != 0;
  created->parallel_for = desc->parallel_for;
  created->parallel_for_data = desc->parallel_for_data;
  created->trace = desc->trace;
  created->trace_data = desc->trace_data;
  if (threads > 1 && desc->parallel_for == nullptr) {
    created->pool = create<ThreadPool>(threads - 1, threads <= cpus);
    if (created->pool == nullptr) {
      destroy(created);
      return fail(LW_OUT_OF_MEMORY, "no memory for a thread pool");
    }
    if ((desc->flags & LW_CONTEXT_LAZY_THREADS) == 0) created->pool->start();
  }
  *context = created;
  return LW_OK;
}

void lw_context_destroy(lw_context* context) {
  if (context != nullptr) lw::destroy(context->pool);
  lw::destroy(context);
}

const char* lw_context_isa(const lw_context* context) {
  return lw::resolve(context) == LW_OK ? context->isa : nullptr;
}

int64_t lw_context_threads(const lw_context* context) {
  return context == nullptr ? 1 : context->machine.threads;
}
