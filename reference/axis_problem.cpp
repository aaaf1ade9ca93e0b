#include <algorithm>
#include <cmath>
#include <utility>

#include "reference/strided_problem.h"

namespace lanewise::reference {
namespace {

// Keys's kernel, with a = -0.75.
double cubic_weight(double distance) {
  if (distance <= 1) return (1.25 * distance - 2.25) * distance * distance + 1;
  return -0.75 * (distance - 1) * (distance - 2) * (distance - 2);
}

}  // namespace

AxisProblem::AxisProblem(AxisCall call, int64_t size, Random& random) : call_(call) {
  Sizes sizes = random_sizes(size, random);
  axis_ = random.between(0, std::ssize(sizes) - 1);
  inputs[0] = {sizes, false, random};
  const int64_t length = std::exchange(sizes[axis_], 1);
  if (call == AxisCall::kReduce) {
    kind_ = random.between(0, LW_REDUCE_MAXIMUM);
    if (kind_ == LW_REDUCE_PRODUCT) {
      // So that it neither overflows nor vanishes.
      for (float& x : inputs[0].storage) x = 1 + x / 64;
    } else if (random.one_in(2)) {
      inputs[1] = {shrunk(sizes, 0, random), false, random};
    }
  } else if (call == AxisCall::kResize) {
    kind_ = random.between(0, LW_RESIZE_CUBIC);
    // Powers of two, so that every place is exact.
    const int64_t quarters = random.pick({1, 2, 8, 8, 16});
    scale_ = static_cast<float>(quarters) / 4;
    sizes[axis_] = (length * quarters + 3) / 4;
  } else {
    places_.resize(sizes[axis_] = random.between(1, 2 * length));
    for (int64_t& place : places_) place = random.between(-length, length - 1);
  }
  output_ = {sizes, false, random};
}

std::string AxisProblem::describe() const {
  std::string text = std::string(kAxisCallNames[static_cast<int>(call_)]) + " of kind " +
                     std::to_string(kind_) + " along axis " + std::to_string(axis_) + " of";
  for (const int64_t size : inputs[0].sizes) text += " " + std::to_string(size);
  return text;
}

void AxisProblem::run_at(const Context& context, const Addresses& addresses, float* output) const {
  const lw_tensor input = inputs[0].described(addresses[0]);
  if (call_ == AxisCall::kReduce) {
    reduce({sizeof(lw_reduce_desc), kind_, axis_, input, inputs[1].described(addresses[1]),
            output_of(output)},
           context);
  } else if (call_ == AxisCall::kResize) {
    resize({sizeof(lw_resize_desc),
            kind_,
            axis_,
            LW_PLACE_HALF_PIXEL,
            LW_ROUND_HALF_UP,
            scale_,
            0,
            0,
            input,
            output_of(output),
            {},
            {}},
           context);
  } else {
    lw_tensor indices{places_.data(), input.rank, LW_TYPE_S64, {}, {}};
    std::fill_n(indices.size, input.rank, 1);
    indices.size[axis_] = std::ssize(places_);
    gather({sizeof(lw_index_desc), axis_, input, indices, output_of(output)}, context);
  }
}

double AxisProblem::input_at(Sizes index, int64_t place) const {
  index[axis_] = std::clamp<int64_t>(place, 0, inputs[0].sizes[axis_] - 1);
  return inputs[0].at(index);
}

Expected AxisProblem::expected_reduction(const Sizes& index) const {
  const int64_t length = inputs[0].sizes[axis_];
  const auto terms = static_cast<double>(length);
  Expected result{0, 0};
  for (int64_t i = 0; i < length; ++i) {
    const double x = input_at(index, i) - inputs[1].at(index);
    const double y = result.value;
    const double term = kind_ == LW_REDUCE_SUM_OF_SQUARES ? x * x
                        : kind_ == LW_REDUCE_MEAN         ? x / terms
                                                          : x;
    const std::array next{y + term, y + term, y + term, y * x, std::min(y, x), std::max(y, x)};
    result = {i == 0 ? term : next[kind_], result.magnitude + std::abs(term)};
  }
  if (kind_ >= LW_REDUCE_PRODUCT)
    result.magnitude = std::abs(result.value) * (kind_ == LW_REDUCE_PRODUCT ? std::sqrt(terms) : 1);
  return result;
}

Expected AxisProblem::expected_resampling(const Sizes& index) const {
  const double place = (static_cast<double>(index[axis_]) + 0.5) / scale_ - 0.5;
  if (kind_ == LW_RESIZE_NEAREST)
    return {input_at(index, std::llround(std::floor(place + 0.5))), 0};
  Expected result{0, 0};
  for (int offset = -1; offset <= 2; ++offset) {
    const double tap = std::floor(place) + offset;
    const double distance = std::abs(tap - place);
    const double weight =
        kind_ == LW_RESIZE_CUBIC ? cubic_weight(distance) : std::max(0.0, 1 - distance);
    const double term = weight * input_at(index, std::llround(tap));
    result = {result.value + term, result.magnitude + std::abs(term)};
  }
  return result;
}

Expected AxisProblem::expected(int64_t index) const {
  const Sizes at = output_.index_of(index);
  if (call_ == AxisCall::kReduce) return expected_reduction(at);
  if (call_ == AxisCall::kResize) return expected_resampling(at);
  const int64_t place = places_[at[axis_]];
  return {input_at(at, place < 0 ? place + inputs[0].sizes[axis_] : place), 0};
}

}  // namespace lanewise::reference
