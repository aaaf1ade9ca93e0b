#include "api/diagnostics/environment.h"

#include <lanewise/diagnostics.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "api/diagnostics/finite_check.h"
#include "api/diagnostics/text.h"
#include "dispatch/os/files.h"
#include "dispatch/os/process.h"

namespace lw {
namespace {

// Null if it is unset, empty or 0.
const char* setting(const char* name, std::span<char> room) {
  const char* value = is_privileged() ? nullptr : environment_variable(name, room);
  return value == nullptr || *value == '\0' || std::strcmp(value, "0") == 0 ? nullptr : value;
}

// A setting is 1, or else a path.
const char* path_in(const char* value) { return std::strcmp(value, "1") == 0 ? nullptr : value; }

void report_failure() { std::fprintf(stderr, "lanewise: %s\n", lw_last_error()); }

class Log final : public Observer {
  lw_status after(const Call& /*call*/, const lw_trace_event& event) override {
    char line[kLineRoom];
    Text text(line);
    text.add("lanewise: %s", event.operation);
    if (*event.name != '\0') text.add(" ").add_quoted(event.name);
    text.add(" [%s] %s %s ", event.shape, event.isa, event.kernel);
    text.add_decimal(static_cast<double>(event.nanoseconds) / 1e3, 0, 1).add(" us\n");
    std::fputs(line, stderr);
    return LW_OK;
  }
};

constinit Log log;
constinit lw_profile* profile = nullptr;
constinit int32_t profiled_process = 0;
constinit char trace_path[kMaxPathBytes] = "";

// Absolute, since the program may change its folder; "%p" becomes the process id.
void remember_trace_path(const char* path) {
  char expanded[kMaxPathBytes];
  Text text(expanded);
  const char* mark = std::strstr(path, "%p");
  if (mark == nullptr) {
    text.add("%s", path);
  } else {
    text.add("%.*s%d%s", static_cast<int>(mark - path), path, process_id(), mark + 2);
  }
  if (!make_absolute(expanded, trace_path)) Text(trace_path).add("%s", expanded);
}

// At exit, or when the library is unloaded. A child of fork has a copy, which is not its to write.
void report_profile() {
  if (process_id() != profiled_process) return;
  lw_profile_stop(profile);
  const char* table = nullptr;
  if (lw_profile_table(profile, &table) == LW_OK) {
    std::fputs(table, stderr);
  } else {
    report_failure();
  }
  if (*trace_path != '\0' && lw_profile_write_trace(profile, trace_path) != LW_OK) report_failure();
  lw_profile_destroy(profile);
}

void start_profile(const char* path) {
  if (lw_profile_start(&profile) != LW_OK) return report_failure();
  profiled_process = process_id();
  if (path != nullptr) remember_trace_path(path);
  std::atexit(report_profile);
}

}  // namespace

void start_environment_observers() {
  [[maybe_unused]] static const bool kHasBeenRead = [] {
    char room[kMaxPathBytes];
    if (setting("LANEWISE_VERBOSE", room) != nullptr) log.start();
    if (const char* value = setting("LANEWISE_PROFILE", room)) start_profile(path_in(value));
    if (const char* value = setting("LANEWISE_CHECK_FINITE", room)) {
      static constinit lw_finite_check check;
      if (check.set_up(path_in(value), true) != LW_OK) report_failure();
      check.start();
    }
    --observer_count;
    return true;
  }();
}

}  // namespace lw
