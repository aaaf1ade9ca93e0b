// A profile as a Chrome trace.
#include "api/diagnostics/profile.h"
#include "api/diagnostics/text.h"
#include "dispatch/error.h"
#include "dispatch/os/files.h"
#include "dispatch/os/process.h"

namespace lw {
namespace {

lw_status write_trace(const lw_profile& profile, const char* path) {
  AtomicFile file;
  LW_TRY(file.open(path));
  const auto write = [&](const Text& text) { file.write(text.data(), text.size()); };
  char line[kLineRoom];
  const int32_t process = process_id();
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

}  // namespace
}  // namespace lw

lw_status lw_profile_write_trace(const lw_profile* profile, const char* path) {
  LW_REQUIRE(profile != nullptr, "profile is null");
  LW_TRY(profile->check_finished());
  return lw::write_trace(*profile, path);
}
