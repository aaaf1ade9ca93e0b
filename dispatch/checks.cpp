#include "dispatch/checks.h"

#include <cmath>
#include <cstdio>

namespace lw {

lw_status check_other_size(const char* name, const void* desc, size_t size, size_t known_size) {
  constexpr size_t kMaxDescriptorBytes = 4096;
  LW_REQUIRE(size > known_size && size <= kMaxDescriptorBytes,
             "%s->struct_size is %zu; set it to sizeof *%s", name, size, name);
  const auto* bytes = static_cast<const unsigned char*>(desc);
  if (std::all_of(bytes + known_size, bytes + size, [](unsigned char byte) { return byte == 0; })) {
    return LW_OK;
  }
  return fail(LW_UNSUPPORTED, "%s->struct_size is %zu, and it sets fields that release %s lacks",
              name, size, lw_version());
}

lw_status check_entry(const char* name, const int64_t* array, Index index, Index low, Index high) {
  if (array[index] >= low && array[index] <= high) return LW_OK;
  char entry[64];
  std::snprintf(entry, sizeof entry, "%s[%" PRId64 "]", name, index);
  return check_range(entry, array[index], low, high);
}

lw_status check_activation(const lw_activation& activation) {
  LW_TRY(check_range("activation.kind", activation.kind, 0, LW_ACTIVATION_GELU_TANH));
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  if (activation.kind == LW_ACTIVATION_CLAMP) {
    LW_REQUIRE(alpha <= beta, "activation.alpha is %g; a clamp needs it at most beta, %g", alpha,
               beta);
  } else {
    LW_REQUIRE(std::isfinite(alpha), "activation.alpha is %g; it must be finite", alpha);
    LW_REQUIRE(std::isfinite(beta), "activation.beta is %g; it must be finite", beta);
  }
  return LW_OK;
}

}  // namespace lw
