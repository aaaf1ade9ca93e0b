#include "api/entry.h"

lw_status lw_context_create(const lw_context_desc* desc, lw_context** context) {
  using namespace lw;
  LW_REQUIRE(context != nullptr, "context is null");
  if (desc == nullptr) return create_context({}, *context);
  Entry<lw_context_desc> entry;
  LW_TRY(entry.read("desc", desc));
  LW_TRY(check_range("threads", desc->threads, 0, LW_MAX_THREADS));
  LW_TRY(check_flags(desc->flags, LW_CONTEXT_FLUSH_TO_ZERO | LW_CONTEXT_LAZY_THREADS));
  return create_context(*desc, *context);
}

void lw_context_destroy(lw_context* context) { lw::destroy_context(context); }

const char* lw_context_isa(const lw_context* context) {
  return lw::resolve(context) == LW_OK ? context->isa : nullptr;
}

int64_t lw_context_threads(const lw_context* context) {
  return context == nullptr ? 1 : context->machine.threads;
}
