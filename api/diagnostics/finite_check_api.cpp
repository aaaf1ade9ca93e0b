#include <new>

#include "api/diagnostics/environment.h"
#include "api/diagnostics/finite_check.h"
#include "dispatch/error.h"
#include "dispatch/os/memory.h"

lw_status lw_finite_check_start(const char* dump_directory, lw_finite_check** check) {
  using namespace lw;
  LW_REQUIRE(check != nullptr, "check is null");
  Memory memory = allocate(sizeof(lw_finite_check));
  if (!memory) return fail(LW_OUT_OF_MEMORY, "no memory for a finite check");
  auto* created = new (memory.get()) lw_finite_check;
  LW_TRY(created->set_up(dump_directory, false));
  // Those from the environment go first, so that this one is asked before them.
  start_environment_observers();
  created->start();
  *check = reinterpret_cast<lw_finite_check*>(memory.release());
  return LW_OK;
}

void lw_finite_check_destroy(lw_finite_check* check) {
  if (check != nullptr) check->stop();
  lw::deallocate(check);
}
