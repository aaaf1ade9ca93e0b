// Descriptors' fields from a fuzzer's bytes, and what every call must do with them.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <cfloat>
#include <cmath>
#include <cstdio>
#include <lanewise/lanewise.hpp>

#include "reference/layer_case.h"

namespace lanewise::fuzz {

class Fields {
 public:
  Fields(const uint8_t* data, size_t size) : bytes_(data, size) {}

  int64_t choice(int64_t count) { return bytes_.ConsumeIntegralInRange<int64_t>(0, count - 1); }
  bool flag() { return choice(2) == 1; }

  // Mostly from `low` to `high`, and otherwise anything.
  int64_t size(int64_t low, int64_t high) {
    const int64_t byte = choice(256);
    if (byte < 248) return low + byte % (high - low + 1);
    if (byte == 248) return bytes_.ConsumeIntegral<int64_t>();
    if (byte < 252) return choice(4) - 2;
    const int64_t power = int64_t{1} << choice(63);
    return power - choice(2);
  }
  int32_t small(int64_t low, int64_t high) { return static_cast<int32_t>(size(low, high)); }

  float number() {
    return bytes_.PickValueInArray(
        {0.0F, 0.5F, 0.25F, 1.0F, -1.5F, -0.0F, NAN, INFINITY, -INFINITY});
  }

  lw_activation activation() {
    if (!flag()) return {};
    return {size(0, LW_ACTIVATION_GELU_TANH), number(), number()};
  }

  reference::AxisCase axis(bool is_transposed) {
    return {size(1, 16),
            size(1, 7),
            size(1, 4),
            size(1, 4),
            size(0, 6),
            size(0, 6),
            is_transposed ? size(0, 3) : 0};
  }

  Context context() {
    static const std::vector<std::string> kTiers = available_isas();
    const std::string& tier = kTiers[choice(std::ssize(kTiers))];
    // Tasks run in turn, which cuts the work as for threads and keeps the fuzzer deterministic.
    const auto in_turn = [](void*, int64_t count, lw_task_fn task, void* data) {
      while (count > 0) task(data, --count);
    };
    return Context({sizeof(lw_context_desc), tier.c_str(), 1 + choice(4), in_turn, nullptr, 0,
                    nullptr, nullptr});
  }

 private:
  FuzzedDataProvider bytes_;
};

inline void demand(bool condition, const std::string& failure) {
  if (condition) return;
  std::fprintf(stderr, "%s\n", failure.c_str());
  std::abort();
}

// False after a clean refusal.
inline bool is_accepted(lw_status status) {
  if (status == LW_OK) return true;
  demand(status == LW_INVALID_ARGUMENT || status == LW_UNSUPPORTED, "an odd status");
  demand(*lw_last_error() != '\0', "a refusal without a message");
  return false;
}

void fuzz_chain(Fields& fields);
void fuzz_formulas(Fields& fields);
void fuzz_gradients(Fields& fields);
void fuzz_layer(Fields& fields);
void fuzz_matmul(Fields& fields);
void fuzz_tensors(Fields& fields);

}  // namespace lanewise::fuzz
