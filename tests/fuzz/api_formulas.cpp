// Formulas and the calls along an axis, with any types, sizes and strides. The sanitizers judge
// where they read and write.
#include <bit>
#include <deque>

#include "tests/fuzz/fields.h"

namespace lanewise::fuzz {
namespace {

constexpr double kMostElements = 1e4;

class Operands {
 public:
  explicit Operands(Fields& fields) : fields_(fields) {}

  // Mostly like the last one, since unrelated sizes are always refused.
  lw_tensor draw(int32_t usual_type) {
    if (fields_.flag()) last_.rank = static_cast<int32_t>(fields_.choice(LW_MAX_RANK + 1));
    last_.type = fields_.flag() ? fields_.small(0, LW_TYPE_BOOL) : usual_type;
    const bool has_strides = fields_.flag();
    double count = 1;
    double span = 1;
    for (int i = 0; i < last_.rank; ++i) {
      if (fields_.flag()) last_.size[i] = fields_.size(0, i + 1 == last_.rank ? 150 : 5);
      last_.stride[i] = has_strides ? fields_.size(0, 200) : 0;
      const auto size = std::max(1.0, static_cast<double>(last_.size[i]));
      count *= size;
      span += (size - 1) * std::max(0.0, static_cast<double>(last_.stride[i]));
    }
    const bool is_dense = std::count(last_.stride, last_.stride + last_.rank, 0) == last_.rank;
    constexpr std::array<size_t, 7> kBytes = {4, 1, 1, 4, 2, 8, 1};
    const size_t width = kBytes[static_cast<uint32_t>(last_.type) % kBytes.size()];
    // Without memory, it must be refused.
    const bool fits = std::max(count, span) <= kMostElements;
    const auto elements = fits ? static_cast<size_t>(is_dense ? count : span) : 0;
    std::vector<uint8_t>& bytes = memory_.emplace_back(elements * width);
    const int64_t period = 1 + fields_.choice(8);
    for (size_t i = 0; i < bytes.size(); i += period)
      bytes[i] = static_cast<uint8_t>(i % 3 * period * period);
    lw_tensor tensor = last_;
    tensor.data = bytes.data();
    std::fill(tensor.size + tensor.rank, std::end(tensor.size), 0);
    std::fill(tensor.stride + tensor.rank, std::end(tensor.stride), 0);
    return tensor;
  }

  template <class Desc>
  void call(lw_status (*function)(const lw_context*, const Desc*), Desc desc, int32_t type) {
    desc.output = std::bit_cast<lw_output>(draw(type));
    const std::vector<uint8_t> before = memory_.back();
    if (!is_accepted(function(fields_.context().get(), &desc)))
      demand(memory_.back() == before, "a refusal changed the output");
  }

 private:
  Fields& fields_;
  lw_tensor last_{nullptr, 2, LW_TYPE_F32, {2, 3, 1, 1, 1, 1, 1, 1}, {}};
  std::deque<std::vector<uint8_t>> memory_;
};

void fuzz_formula(Fields& fields, Operands& operands) {
  std::vector<lw_tensor> inputs(1 + fields.choice(LW_MAX_INPUTS));
  for (lw_tensor& input : inputs) input = operands.draw(inputs[0].type);
  std::vector<lw_step> steps(fields.choice(LW_MAX_STEPS + 2));
  int64_t values = std::ssize(inputs);
  for (lw_step& step : steps) {
    step.kind = fields.small(0, LW_STEP_TO_INTEGER);
    for (int64_t i = fields.choice(4); i-- > 0;) step.operands[i] = fields.small(0, values - 1);
    if (step.kind == LW_STEP_CONSTANT) step.constant = fields.number();
    if (step.kind == LW_STEP_ACTIVATE) step.activation = fields.activation();
    ++values;
  }
  operands.call(lw_evaluate,
                {sizeof(lw_formula_desc),
                 inputs.data(),
                 std::ssize(inputs),
                 steps.data(),
                 std::ssize(steps),
                 {}},
                LW_TYPE_F32);
}

lw_encoding draw_encoding(Fields& fields, int32_t type) {
  if (type == LW_TYPE_F32) return {};
  return {type, fields.small(0, 127), fields.number()};
}

}  // namespace

void fuzz_formulas(Fields& fields) {
  Operands operands(fields);
  const int64_t call = fields.choice(7);
  if (call == 0) return fuzz_formula(fields, operands);
  const int64_t axis = fields.size(0, 3);
  const lw_tensor input = operands.draw(call < 5 ? LW_TYPE_F32 : LW_TYPE_U8);
  if (call == 1) {
    const int64_t kind = fields.size(0, LW_REDUCE_MAXIMUM);
    const lw_tensor centre = fields.flag() ? operands.draw(LW_TYPE_F32) : lw_tensor{};
    operands.call(lw_reduce, {sizeof(lw_reduce_desc), kind, axis, input, centre, {}}, input.type);
  } else if (call == 2) {
    operands.call(lw_resize,
                  {sizeof(lw_resize_desc),
                   fields.size(0, 2),
                   axis,
                   fields.small(0, 4),
                   fields.small(0, 3),
                   fields.number(),
                   fields.number(),
                   fields.choice(2),
                   input,
                   {},
                   draw_encoding(fields, input.type),
                   draw_encoding(fields, input.type)},
                  input.type);
  } else if (call == 5) {
    const lw_tensor other = operands.draw(input.type);
    operands.call(lw_binary_bytes,
                  {sizeof(lw_binary_bytes_desc),
                   fields.size(0, 2),
                   input,
                   other,
                   {},
                   {fields.size(0, 2), 0, 0},
                   draw_encoding(fields, input.type),
                   draw_encoding(fields, other.type),
                   draw_encoding(fields, input.type),
                   0},
                  input.type);
  } else if (call == 6) {
    const std::array<uint8_t, LW_TABLE_BYTES> table{};
    operands.call(lw_lookup, {sizeof(lw_lookup_desc), input, {}, table.data()}, input.type);
  } else {
    operands.call(call == 3 ? lw_gather : lw_scatter,
                  {sizeof(lw_index_desc), axis, input, operands.draw(LW_TYPE_S64), {}}, input.type);
  }
}

}  // namespace lanewise::fuzz
