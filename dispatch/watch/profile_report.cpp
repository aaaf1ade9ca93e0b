// A profile as a table, and as a Chrome trace.
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "dispatch/error.h"
#include "dispatch/files.h"
#include "dispatch/watch/profile.h"
#include "dispatch/watch/text.h"

namespace lw {

// The user's name comes last, where its width cannot move a column.
void add_table(const lw_profile& profile, Text& text) {
  double total = 0;
  int shape_width = 5;
  for (const lw_profile_entry* entry : profile.entries()) {
    total += static_cast<double>(entry->nanoseconds);
    shape_width = std::max(shape_width, static_cast<int>(std::strlen(entry->shape)));
  }
  const auto add_words = [&](const lw_profile_entry& entry) {
    text.add("  %-17s %-10s %-16s %-*s", entry.operation, entry.isa, entry.kernel,
             *entry.name == '\0' ? 0 : shape_width + 2, entry.shape);
  };
  text.add("%10s%7s%9s%10s%11s", "ms", "%", "calls", "GFLOP/s", "MB");
  add_words({0, "operation", "name", "shape", "tier", "kernel", 0, 0, 0, 0});
  text.add("name\n");
  for (const lw_profile_entry* entry : profile.entries()) {
    const double nanoseconds = std::max(static_cast<double>(entry->nanoseconds), 1.0);
    text.add_decimal(nanoseconds / 1e6, 10, 3);
    text.add_decimal(100 * nanoseconds / std::max(total, nanoseconds), 7, 1);
    text.add(" %8" PRId64, entry->calls);
    text.add_decimal(entry->flops / nanoseconds, 10, 1)
        .add(" ")
        .add_decimal(entry->bytes / 1e6, 10, 2);
    add_words(*entry);
    if (*entry->name != '\0') text.add_quoted(entry->name);
    text.add("\n");
  }
  text.add_decimal(total / 1e6, 10, 3).add("  in all\n");
  if (profile.uncounted_calls() > 0)
    text.add("%" PRId64 " calls are missing, for want of memory\n", profile.uncounted_calls());
  if (profile.untraced_calls() > 0)
    text.add("%" PRId64 " calls are counted here, but not in the trace\n",
             profile.untraced_calls());
}

lw_status write_trace(const lw_profile& profile, const char* path) {
  AtomicFile file;
  LW_TRY(file.open(path));
  const auto write = [&](const Text& text) { file.write(text.data(), text.size()); };
  char line[kLineRoom];
  const pid_t process = getpid();
  write(Text(line).add(R"({"displayTimeUnit":"ns","traceEvents":[)"));
  for (int64_t i = 0; i < profile.event_count(); ++i) {
    const lw_profile::Event& event = profile.event(i);
    const lw_profile_entry& entry = *event.entry;
    Text text(line);
    text.add(R"(%s{"ph":"X","name":)", i == 0 ? "\n" : ",\n");
    text.add_quoted(*entry.name == '\0' ? entry.operation : entry.name);
    text.add(R"(,"cat":"%s","pid":%d,"tid":%d)", entry.operation, process, event.thread);
    text.add(R"(,"ts":%)" PRId64 ".%03" PRId64, event.start / 1000, event.start % 1000);
    text.add(R"(,"dur":%)" PRId64 ".%03" PRId64, event.nanoseconds / 1000,
             event.nanoseconds % 1000);
    write(text.add(R"(,"args":{"shape":"%s","tier":"%s","kernel":"%s","threads":%d}})", entry.shape,
                   entry.isa, entry.kernel, event.threads));
  }
  write(Text(line).add("\n],\"otherData\":{\"calls_left_out\":%" PRId64 "}}\n",
                       profile.untraced_calls() + profile.uncounted_calls()));
  return file.commit();
}

}  // namespace lw
