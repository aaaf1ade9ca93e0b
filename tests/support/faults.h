// Counts the library's allocations and thread starts, and fails one of them on request. The linker
// sends those calls here.
#pragma once

#include <atomic>
#include <cstdint>

namespace lanewise::testing {

struct Fault {
  std::atomic<int> calls = 0;
  std::atomic<int> failing_call = 0;  // Counted from 1.

  void arm(int call) {
    calls = 0;
    failing_call = call;
  }
  bool strikes() { return ++calls == failing_call; }
};

extern Fault allocations;
extern Fault thread_starts;

// How often the process has taken memory, by any means: the C and C++ libraries' own calls too.
int64_t heap_calls();

}  // namespace lanewise::testing
