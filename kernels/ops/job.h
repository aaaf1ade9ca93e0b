// A job is an operation cut into independent units of work. Building a job touches no tensor, so
// the same code answers a plan and drives a run.
#pragma once

#include <cstddef>

#include "kernels/ops/grid.h"
#include "kernels/ops/tuning.h"
#include "kernels/tables/gemm.h"
#include "kernels/tables/tier.h"

namespace lw {

// Bytes of data cache for each core. They steer blocking, which never changes a layer's bits.
struct Caches {
  Index l1;
  Index l2;
};

// Cores whose caches and prefetchers call for different loops.
enum class Core { kOther, kIntel, kZen3, kZen4, kZen5 };

constexpr bool is_zen4_or_5(Core core) { return core == Core::kZen4 || core == Core::kZen5; }

struct Machine {
  Kernels kernels;
  Caches caches;
  Index threads;
  Core core = Core::kOther;
};

// On Intel Skylake, a wide tile gains 6% by prefetching a block of B that does not stay in L1.
inline bool prefetches_panels(const Machine& machine, Index depth, Index columns) {
  return machine.core == Core::kIntel && depth >= kFewestFarTerms &&
         depth * columns * kFloatBytes > machine.caches.l1;
}

// One row of a product does little but read the weights. On AMD Zen 4, main memory gives one long
// stream 1.5 times what it gives four short ones, however those are prefetched. L3 gives it less,
// and so does Zen 3's main memory, except with blocks of codes.
inline bool reads_one_stream(const Machine& machine, const ProductShape& shape, bool is_cold) {
  return is_zen4_or_5(machine.core) && is_cold && shape.m == 1;
}

// On Zen 4, a loop of vectors copies from main memory 1.2 times as fast as the C library's
// `rep movsb`.
inline bool beats_memcpy(const Machine& machine, Index floats) {
  const bool is_zen = machine.core == Core::kZen3 || is_zen4_or_5(machine.core);
  return floats < kFewestMemcpyFloats || (is_zen && machine.kernels.gemm->lanes >= 8);
}

// How many threads repay waking them, for work of about `cycles` on one core.
inline Index worthwhile_threads(const Machine& machine, double cycles) {
  if (cycles >= kCyclesPerThread * static_cast<double>(machine.threads)) return machine.threads;
  return std::max<Index>(1, static_cast<Index>(cycles / kCyclesPerThread));
}

inline double cycles_for(const Machine& machine, double multiply_adds, double elements_moved) {
  return multiply_adds / static_cast<double>(kVectorsPerCycle * machine.kernels.gemm->lanes) +
         elements_moved / kElementsMovedPerCycle;
}

inline double cycles_for(const Machine& machine, const ProductShape& shape) {
  const auto rows = static_cast<double>(shape.m);
  const auto columns = static_cast<double>(shape.n);
  const auto depth = static_cast<double>(shape.k);
  return static_cast<double>(shape.matrices()) *
         cycles_for(machine, rows * columns * depth, (rows + columns) * depth + rows * columns);
}

class Job {
 public:
  const char* kernel() const { return kernel_; }
  Index units() const { return units_; }
  Index threads() const { return std::max<Index>(1, std::min(threads_, units_)); }
  Index scratch_bytes() const { return scratch_bytes_; }
  // These first units all end before any other starts, and leave their results in shared memory.
  Index early_units() const { return early_units_; }
  Index shared_bytes() const { return shared_bytes_; }
  void lend_shared(std::byte* memory) const { shared_ = memory; }

  // `scratch` is this thread's own, starts a cache line, and keeps nothing between units.
  // Neighbouring units share operands, so a thread does best to take them in order.
  virtual void run(Index unit, std::byte* scratch) const = 0;

 protected:
  // A place in the scratch memory.
  template <class T>
  struct Buffer {
    Index offset = 0;

    T* in(std::byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }
  };

  Job() = default;
  ~Job() = default;

  template <class T>
  Buffer<T> reserve(Index count) {
    const Index offset = scratch_bytes_;
    scratch_bytes_ += round_up(count * Index{sizeof(T)}, kCacheLine);
    return {offset};
  }

  Index wanted_units() const { return threads_ == 1 ? 1 : units_per_thread_ * threads_; }

  const char* kernel_ = "none";
  Index units_ = 0;
  Index early_units_ = 0;
  Index shared_bytes_ = 0;  // In whole cache lines, and only for several threads.
  mutable std::byte* shared_ = nullptr;
  Index threads_ = 1;
  Index units_per_thread_ = kUnitsPerThread;

 private:
  Index scratch_bytes_ = 0;
};

}  // namespace lw
