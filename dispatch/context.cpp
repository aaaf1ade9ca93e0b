#include "dispatch/context.h"

#include <charconv>
#include <cstring>
#include <new>

#include "dispatch/error.h"
#include "dispatch/host_cpu.h"
#include "dispatch/os/process.h"
#include "dispatch/tiers.h"

namespace lw {
namespace {

lw_status find_tier(const char* name, const Tier*& tier) {
  if (name != nullptr && *name != '\0') return choose_tier(host_features(), name, "isa", tier);
  char room[64];
  name = environment_variable("LANEWISE_ISA", room);
  return choose_tier(host_features(), name, "LANEWISE_ISA", tier);
}

// Leaves `threads` at 0 if the variable is not set.
lw_status threads_from_environment(Index& threads) {
  char room[64];
  const char* text = environment_variable("LANEWISE_THREADS", room);
  if (text == nullptr || *text == '\0') return LW_OK;
  const char* end = text + std::strlen(text);
  LW_REQUIRE(
      std::from_chars(text, end, threads).ptr == end && threads >= 1 && threads <= LW_MAX_THREADS,
      "LANEWISE_THREADS is \"%.40s\"; it must be a whole number from 1 to %d", text,
      LW_MAX_THREADS);
  return LW_OK;
}

lw_context serial_context(const Tier& tier) {
  static const Caches kCaches = plausible_caches(reported_caches());
  return {
      tier.name, {tier.kernels, kCaches, 1, host_core()}, false, nullptr, nullptr, nullptr, nullptr,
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
  deallocate(object);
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

lw_status create_context(const lw_context_desc& desc, lw_context*& context) {
  const Tier* tier = nullptr;
  LW_TRY(find_tier(desc.isa, tier));
  Index threads = desc.threads;
  if (threads == 0) LW_TRY(threads_from_environment(threads));
  const Index cpus = threads == 1 ? 1 : usable_cpus();
  if (threads == 0) threads = std::min<Index>(cpus, LW_MAX_THREADS);

  auto* created = create<lw_context>(serial_context(*tier));
  if (created == nullptr) return fail(LW_OUT_OF_MEMORY, "no memory for a context");
  created->machine.threads = threads;
  created->flushes_to_zero = (desc.flags & LW_CONTEXT_FLUSH_TO_ZERO) != 0;
  created->parallel_for = desc.parallel_for;
  created->parallel_for_data = desc.parallel_for_data;
  created->trace = desc.trace;
  created->trace_data = desc.trace_data;
  if (threads > 1 && desc.parallel_for == nullptr) {
    created->pool = create<ThreadPool>(threads - 1, threads <= cpus);
    if (created->pool == nullptr) {
      destroy(created);
      return fail(LW_OUT_OF_MEMORY, "no memory for a thread pool");
    }
    if ((desc.flags & LW_CONTEXT_LAZY_THREADS) == 0) created->pool->start();
  }
  context = created;
  return LW_OK;
}

void destroy_context(lw_context* context) {
  if (context != nullptr) destroy(context->pool);
  destroy(context);
}

}  // namespace lw
