#include "api/checks.h"

#include <cmath>
#include <cstdio>

namespace lw {

lw_status check_choice(const char* name, Index value, Index last, const char* prefix) {
  if (value >= 0 && value <= last) return LW_OK;
  return fail(value < 0 ? LW_INVALID_ARGUMENT : LW_UNSUPPORTED,
              "%s is %" PRId64 ", which is no %s* of release %s", name, value, prefix,
              lw_version());
}

lw_status check_flags(uint64_t flags, uint64_t known) {
  if ((flags & ~known) == 0) return LW_OK;
  return fail(LW_UNSUPPORTED, "flags is %#" PRIx64 ", with bits that release %s lacks", flags,
              lw_version());
}

lw_status check_unused(const char* name, std::span<const int64_t> array, Index used,
                       const char* reason) {
  for (Index i = used; i < std::ssize(array); ++i) {
    LW_REQUIRE(array[i] == 0, "%s[%" PRId64 "] is %" PRId64 ", but %s is %" PRId64, name, i,
               array[i], reason, used);
  }
  return LW_OK;
}

lw_status check_entry(const char* name, const int64_t* array, Index index, Index low, Index high) {
  if (array[index] >= low && array[index] <= high) return LW_OK;
  char entry[64];
  std::snprintf(entry, sizeof entry, "%s[%" PRId64 "]", name, index);
  return check_range(entry, array[index], low, high);
}

lw_status check_activation(const lw_activation& activation) {
  LW_TRY(
      check_choice("activation.kind", activation.kind, LW_ACTIVATION_GELU_TANH, "LW_ACTIVATION_"));
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  const bool takes_beta =
      activation.kind == LW_ACTIVATION_CLAMP || activation.kind == LW_ACTIVATION_HARD_SIGMOID;
  LW_REQUIRE(alpha == 0 || takes_beta || activation.kind == LW_ACTIVATION_LEAKY_RELU,
             "activation.alpha is %g, but this kind takes none", alpha);
  LW_REQUIRE(beta == 0 || takes_beta, "activation.beta is %g, but this kind takes none", beta);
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
