#include "kernels/ops/tensor/formula_steps.h"

#include <algorithm>
#include <functional>

namespace lw {
namespace {

// Integers are rare and small, mostly sizes and masks, so plain loops serve every tier.
template <auto kFunction, class Operand = int64_t>
void each(const void* a, const void* b, const void* /*c*/, void* output, Index count) {
  const auto* left = static_cast<const Operand*>(a);
  const auto* right = static_cast<const Operand*>(b);
  using Result = decltype(kFunction(Operand{}, Operand{}));
  auto* results =
      static_cast<std::conditional_t<std::is_same_v<Result, bool>, float, Result>*>(output);
  for (Index i = 0; i < count; ++i) results[i] = kFunction(left[i], right[i]);
}

// Unsigned arithmetic wraps.
template <class Function>
constexpr IntegerStepFn kWrapping = each<Function{}, uint64_t>;

int64_t negate(int64_t a, int64_t /*b*/) { return static_cast<int64_t>(-static_cast<uint64_t>(a)); }
int64_t absolute(int64_t a, int64_t b) { return a < 0 ? negate(a, b) : a; }
int64_t divide(int64_t a, int64_t b) { return b == 0 ? 0 : b == -1 ? negate(a, b) : a / b; }
int64_t minimum(int64_t a, int64_t b) { return std::min(a, b); }
int64_t maximum(int64_t a, int64_t b) { return std::max(a, b); }
int64_t same(int64_t a, int64_t /*b*/) { return a; }
float to_float(int64_t a, int64_t /*b*/) { return static_cast<float>(a); }
int64_t truncated(float a, float /*b*/) { return to_integer(a); }

void select(const void* a, const void* b, const void* c, void* output, Index count) {
  for (Index i = 0; i < count; ++i) {
    static_cast<int64_t*>(output)[i] =
        static_cast<const int64_t*>(static_cast<const float*>(a)[i] != 0 ? b : c)[i];
  }
}

using enum StepKind::Result;
using Math = MathKernels;

// By LW_STEP_*.
constexpr StepKind kKinds[] = {
    {"constant", 0, nullptr},
    {"activate", 1, nullptr, nullptr, kFloat, 1},
    {"add", 2, &Math::add, kWrapping<std::plus<>>},
    {"subtract", 2, &Math::subtract, kWrapping<std::minus<>>},
    {"multiply", 2, &Math::multiply, kWrapping<std::multiplies<>>},
    {"divide", 2, &Math::divide, each<divide>, kLikeOperands, 0.5},
    {"multiply_add", 3, &Math::multiply_add},
    {"minimum", 2, &Math::minimum, each<minimum>},
    {"maximum", 2, &Math::maximum, each<maximum>},
    {"power", 2, &Math::power, nullptr, kFloat, 8},
    {"prelu", 2, &Math::prelu},
    {"equal", 2, &Math::equal, each<std::equal_to<>{}>, kFloat},
    {"not_equal", 2, &Math::not_equal, each<std::not_equal_to<>{}>, kFloat},
    {"less", 2, &Math::less, each<std::less<>{}>, kFloat},
    {"less_equal", 2, &Math::less_equal, each<std::less_equal<>{}>, kFloat},
    {"select", 3, &Math::select, select},
    {"negate", 1, &Math::negate, each<negate>},
    {"absolute", 1, &Math::absolute, each<absolute>},
    {"sqrt", 1, &Math::sqrt, nullptr, kFloat, 0.5},
    {"exp", 1, &Math::exp, nullptr, kFloat, 1},
    {"log", 1, &Math::log, nullptr, kFloat, 2},
    {"log1p", 1, &Math::log1p, nullptr, kFloat, 2},
    {"erf", 1, &Math::erf, nullptr, kFloat, 2},
    {"sin", 1, &Math::sin, nullptr, kFloat, 3},
    {"cos", 1, &Math::cos, nullptr, kFloat, 3},
    {"floor", 1, &Math::floor},
    {"ceil", 1, &Math::ceil},
    {"round", 1, &Math::round},
    {"round_to_f16", 1, &Math::round_to_f16, nullptr, kFloat, 1},
    {"to_float", 1, nullptr, each<to_float>, kFloat},
    {"to_integer", 1, nullptr, each<same>, kInteger, 1},
};
static_assert(std::size(kKinds) == kLastStepKind + 1);

}  // namespace

const StepKind& kind_of(const lw_step& step) { return kKinds[step.kind]; }

void truncate_floats(const void* a, const void* b, const void* c, void* output, Index count) {
  each<truncated, float>(a, b, c, output, count);
}

}  // namespace lw
