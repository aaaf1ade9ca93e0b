#include "api/diagnostics/profile.h"

#include <cstring>
#include <new>
#include <string_view>
#include <utility>

#include "api/diagnostics/text.h"
#include "api/entry.h"
#include "dispatch/os/process.h"

namespace lw {
namespace {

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

}  // namespace
}  // namespace lw

lw_profile::~lw_profile() {
  for (Entry* entry : buckets_) {
    while (entry != nullptr) lw::deallocate(std::exchange(entry, entry->next_in_bucket));
  }
}

lw_profile::Entry* lw_profile::find_entry(const lw_trace_event& event) {
  const std::string_view name = event.name;
  const std::string_view shape = event.shape;
  const std::hash<std::string_view> hash;
  Entry*& bucket = buckets_[(hash(name) ^ hash(shape)) % std::size(buckets_)];
  for (Entry* entry = bucket; entry != nullptr; entry = entry->next_in_bucket) {
    if (entry->name == name && entry->shape == shape && entry->isa == event.isa &&
        std::strcmp(entry->operation, event.operation) == 0 &&
        std::strcmp(entry->kernel, event.kernel) == 0) {
      return entry;
    }
  }
  std::byte* memory = lw::allocate(sizeof(Entry) + name.size() + shape.size() + 2).release();
  if (memory == nullptr) return nullptr;
  char* own_name = reinterpret_cast<char*>(memory + sizeof(Entry));
  char* own_shape = own_name + name.size() + 1;
  std::memcpy(own_name, event.name, name.size() + 1);
  std::memcpy(own_shape, event.shape, shape.size() + 1);
  ++entry_count_;
  return bucket = new (memory) Entry{{sizeof(lw_profile_entry), event.operation, own_name,
                                      own_shape, event.isa, event.kernel, 0, 0, 0, 0},
                                     bucket};
}

lw_status lw_profile::after(const lw::Call& /*call*/, const lw_trace_event& event) {
  Entry* entry = find_entry(event);
  if (entry == nullptr) {
    ++uncounted_calls_;
    return LW_OK;
  }
  ++entry->calls;
  entry->nanoseconds += event.nanoseconds;
  entry->flops += event.flops;
  entry->bytes += event.bytes;

  const int64_t chunk = event_count_ / kChunkEvents;
  if (chunk < kMaxChunks && !chunks_[chunk])
    chunks_[chunk] = lw::allocate(kChunkEvents * sizeof(Event));
  if (chunk == kMaxChunks || !chunks_[chunk]) {
    ++untraced_calls_;
    return LW_OK;
  }
  new (chunks_[chunk].get() + event_count_++ % kChunkEvents * sizeof(Event)) Event{
      entry, event.start, event.nanoseconds, lw::thread_id(), static_cast<int32_t>(event.threads)};
  return LW_OK;
}

const lw_profile::Event& lw_profile::event(int64_t index) const {
  return reinterpret_cast<const Event*>(chunks_[index / kChunkEvents].get())[index % kChunkEvents];
}

std::span<const lw_profile::Entry* const> lw_profile::entries() const {
  return {reinterpret_cast<const Entry* const*>(sorted_.get()),
          sorted_ ? static_cast<size_t>(entry_count_) : 0};
}

void lw_profile::finish() {
  stop();
  has_stopped_ = true;
  if (table_) return;
  sorted_ = lw::allocate((entry_count_ + 1) * lw::Index{sizeof(void*)});
  if (!sorted_) return;
  auto** const sorted = reinterpret_cast<const Entry**>(sorted_.get());
  const Entry** end = sorted;
  for (const Entry* entry : buckets_) {
    for (; entry != nullptr; entry = entry->next_in_bucket) *end++ = entry;
  }
  std::ranges::sort(sorted, end, std::greater(), &Entry::nanoseconds);

  lw::Text measured({});
  lw::add_table(*this, measured);
  table_ = lw::allocate(static_cast<lw::Index>(measured.size()) + 1);
  if (!table_) return;
  lw::Text text({reinterpret_cast<char*>(table_.get()), measured.size() + 1});
  lw::add_table(*this, text);
}

lw_status lw_profile::check_finished() const {
  LW_REQUIRE(has_stopped_, "the profile is still recording; call lw_profile_stop first");
  return table_ ? LW_OK
                : lw::fail(LW_OUT_OF_MEMORY, "no memory to sort the profile; stop it again");
}

lw_status lw_profile_start(lw_profile** profile) {
  LW_REQUIRE(profile != nullptr, "profile is null");
  std::byte* memory = lw::allocate(sizeof(lw_profile)).release();
  if (memory == nullptr) return lw::fail(LW_OUT_OF_MEMORY, "no memory for a profile");
  *profile = new (memory) lw_profile;
  (*profile)->start();
  return LW_OK;
}

void lw_profile_stop(lw_profile* profile) {
  if (profile != nullptr) profile->finish();
}

int64_t lw_profile_count(const lw_profile* profile) {
  return profile == nullptr ? 0 : std::ssize(profile->entries());
}

lw_status lw_profile_query(const lw_profile* profile, int64_t index, lw_profile_entry* entry) {
  LW_REQUIRE(profile != nullptr, "profile is null");
  LW_TRY(profile->check_finished());
  lw::Result<lw_profile_entry> result;
  LW_TRY(result.open("entry", entry));
  LW_TRY(lw::check_range("index", index, 0, lw_profile_count(profile) - 1));
  *result = *profile->entries()[index];
  return result.commit();
}

lw_status lw_profile_table(const lw_profile* profile, const char** text) {
  LW_REQUIRE(profile != nullptr, "profile is null");
  LW_REQUIRE(text != nullptr, "text is null");
  LW_TRY(profile->check_finished());
  *text = profile->table();
  return LW_OK;
}

void lw_profile_destroy(lw_profile* profile) {
  if (profile == nullptr) return;
  profile->stop();
  profile->~lw_profile();
  lw::deallocate(profile);
}
