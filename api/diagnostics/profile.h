// Totals for each kind of call, and the times of the calls themselves.
#pragma once

#include <lanewise/diagnostics.h>

#include <span>

#include "api/diagnostics/observer.h"
#include "dispatch/os/memory.h"

struct lw_profile final : lw::Observer {
 public:
  // Its strings follow it in memory.
  struct Entry : lw_profile_entry {
    Entry* next_in_bucket;
  };

  struct Event {
    const Entry* entry;
    int64_t start;
    int64_t nanoseconds;
    int32_t thread;
    int32_t threads;
  };

  lw_profile() = default;
  ~lw_profile();
  lw_profile(const lw_profile&) = delete;
  lw_profile& operator=(const lw_profile&) = delete;

  // Stops, and sorts the entries.
  void finish();
  lw_status check_finished() const;

  std::span<const Entry* const> entries() const;
  const char* table() const { return reinterpret_cast<const char*>(table_.get()); }
  int64_t event_count() const { return event_count_; }
  const Event& event(int64_t index) const;
  int64_t untraced_calls() const { return untraced_calls_; }
  int64_t uncounted_calls() const { return uncounted_calls_; }

 private:
  static constexpr int64_t kChunkEvents = 1000;
  static constexpr int64_t kMaxChunks = 1000;

  lw_status after(const lw::Call& call, const lw_trace_event& event) override;
  Entry* find_entry(const lw_trace_event& event);

  Entry* buckets_[4096] = {};
  int64_t entry_count_ = 0;
  lw::Memory chunks_[kMaxChunks];
  int64_t event_count_ = 0;
  int64_t untraced_calls_ = 0;
  int64_t uncounted_calls_ = 0;  // For want of memory.
  bool has_stopped_ = false;
  lw::Memory sorted_;
  lw::Memory table_;
};
