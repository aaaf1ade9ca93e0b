#include "kernels/ops/tensor/formula_job.h"

#include <bit>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/quantized/half.h"
#include "kernels/ops/tensor/elements.h"
#include "kernels/ops/tensor/streaming_jobs.h"

namespace lw {
namespace {

// Rows of a tile in memory, or in a slot.
template <class T>
struct Rows {
  T* start;
  Index stride;
  Index step;  // From column to column.
};

// NOLINTBEGIN(bugprone-signed-char-misuse): int8_t is a number here.
template <class From, class To, class Convert>
void convert(Rows<const void> from, Rows<void> to, Index rows, Index columns, Convert function) {
  for (Index i = 0; i < rows; ++i) {
    const From* source = static_cast<const From*>(from.start) + i * from.stride;
    To* target = static_cast<To*>(to.start) + i * to.stride;
    // Compilers make vectors only where they know the steps.
    if (from.step == 1 && to.step == 1) {
      for (Index j = 0; j < columns; ++j) target[j] = static_cast<To>(function(source[j]));
    } else if (std::is_same_v<From, To> && from.step == 2 && to.step == 1) {
      for (Index j = 0; j < columns; ++j) target[j] = static_cast<To>(function(source[2 * j]));
    } else {
      for (Index j = 0; j < columns; ++j)
        target[j * to.step] = static_cast<To>(function(source[j * from.step]));
    }
  }
}
// NOLINTEND(bugprone-signed-char-misuse)

constexpr auto kSame = [](auto x) { return x; };
constexpr auto kIsTrue = [](auto x) { return x != 0; };

void widen(const MathKernels& math, int32_t type, Rows<const void> from, void* slot, Index rows,
           Index columns) {
  const Rows<void> to{slot, columns, 1};
  auto* floats = static_cast<float*>(slot);
  switch (type) {
    case LW_TYPE_F32:
      if (from.step > 1) return convert<float, float>(from, to, rows, columns, kSame);
      return math.copy_rows({static_cast<const float*>(from.start), from.stride, from.step == 0},
                            {rows, columns, floats, columns});
    case LW_TYPE_F16:
      if (from.step != 1) return convert<uint16_t, float>(from, to, rows, columns, from_f16);
      for (Index i = 0; i < rows; ++i) {
        math.from_f16(static_cast<const uint16_t*>(from.start) + i * from.stride, columns,
                      floats + i * columns);
      }
      return;
    case LW_TYPE_BOOL: return convert<uint8_t, float>(from, to, rows, columns, kIsTrue);
    case LW_TYPE_U8: return convert<uint8_t, int64_t>(from, to, rows, columns, kSame);
    case LW_TYPE_S8: return convert<int8_t, int64_t>(from, to, rows, columns, kSame);
    case LW_TYPE_S32: return convert<int32_t, int64_t>(from, to, rows, columns, kSame);
    default: return convert<int64_t, int64_t>(from, to, rows, columns, kSame);
  }
}

template <class From>
void narrow(int32_t type, Rows<const void> from, Rows<void> to, Index rows, Index columns) {
  const auto whole = [](From x) {
    if constexpr (std::is_same_v<From, float>)
      return to_integer(x);
    else
      return x;
  };
  const auto half = [](From x) { return to_f16(static_cast<float>(x)); };
  switch (type) {
    case LW_TYPE_F32: return convert<From, float>(from, to, rows, columns, kSame);
    case LW_TYPE_F16: return convert<From, uint16_t>(from, to, rows, columns, half);
    case LW_TYPE_BOOL: return convert<From, uint8_t>(from, to, rows, columns, kIsTrue);
    case LW_TYPE_S32: return convert<From, uint32_t>(from, to, rows, columns, whole);
    case LW_TYPE_S64: return convert<From, int64_t>(from, to, rows, columns, whole);
    default: return convert<From, uint8_t>(from, to, rows, columns, whole);
  }
}

}  // namespace

struct FormulaJob::Registers {
  struct Fetched {
    Index offset, rows, columns;
  };

  std::array<const void*, kMostValues> values;
  std::array<Fetched, LW_MAX_INPUTS> fetched;
  alignas(kCacheLine) std::byte slots[kFormulaSlotBytes];
};

FormulaJob::FormulaJob(const Machine& machine, const Formula& formula)
    : formula_(formula),
      kernels_(machine.kernels),
      inputs_(std::ssize(formula.inputs)),
      values_(inputs_ + std::ssize(formula.steps)) {
  kernel_ = "formula";
  order_loops();
  Index planes = 1;
  for (int i = 0; i + 2 < loop_count_; ++i) planes = product(planes, loops_[i].count);
  const Index elements = product(planes, down().count, across().count);
  if (elements == 0) return;

  const Index element_bytes = formula.integers == 0 ? kFloatBytes : Index{sizeof(int64_t)};
  const Index room = std::min(
      kMostTileElements, whole_steps(kFormulaSlotBytes / assign_slots() / element_bytes, kPanel));
  slot_bytes_ = room * element_bytes;
  tile_columns_ = std::min(across().count, room);
  tile_rows_ = std::min(down().count, room / tile_columns_);
  if (across().count > room && needs_no_slots())
    tile_columns_ = std::min(across().count, kMostDirectElements);
  tiles_ = planes * divide_up(down().count, tile_rows_) * divide_up(across().count, tile_columns_);

  double cycles = kStreamingCost;
  for (const lw_step& step : formula.steps)
    cycles += formula.integers == 0 ? kind_of(step).cycles : 1;
  threads_ = streaming_threads(machine, static_cast<double>(elements) * cycles);
  unit_tiles_ = divide_up(tiles_, wanted_units());
  units_ = divide_up(tiles_, unit_tiles_);
}

// As the output lies in memory, with those that step as one joined.
void FormulaJob::order_loops() {
  const lw_tensor& output = formula_.output;
  std::array<int, LW_MAX_RANK> axes;
  int count = 0;
  for (int axis = 0; axis < output.rank; ++axis) {
    if (output.size[axis] == 1) continue;
    int place = count++;
    for (; place > 0 && output.stride[axes[place - 1]] < output.stride[axis]; --place)
      axes[place] = axes[place - 1];
    axes[place] = axis;
  }
  loops_[loop_count_++] = {1, {}};
  loops_[loop_count_++] = {1, {}};
  for (const int axis : std::span(axes).first(count)) {
    Loop loop{output.size[axis], {}};
    Loop& outer = loops_[loop_count_ - 1];
    bool joins = loop_count_ > 2;
    for (Index i = 0; i <= inputs_; ++i) {
      loop.strides[i] = (i < inputs_ ? *formula_.inputs[i] : output).stride[axis];
      joins = joins && outer.strides[i] == product(loop.strides[i], loop.count);
    }
    if (joins) {
      outer = {product(outer.count, loop.count), loop.strides};
    } else {
      loops_[loop_count_++] = loop;
    }
  }
}

// Inputs and constants keep theirs. Returns how many there are.
Index FormulaJob::assign_slots() {
  std::array<Index, kMostValues> last_read;
  uint8_t count = 0;
  const auto is_kept = [&](Index value) {
    return value < inputs_ || formula_.steps[value - inputs_].kind == LW_STEP_CONSTANT;
  };
  for (Index value = 0; value < values_; ++value) {
    last_read[value] = value;
    if (is_kept(value)) slots_[value] = count++;
    if (value < inputs_) continue;
    const lw_step& step = formula_.steps[value - inputs_];
    for (const int32_t operand : std::span(step.operands, kind_of(step).operands))
      last_read[operand] = value;
  }
  uint64_t taken = (uint64_t{1} << count) - 1;
  for (Index value = inputs_; value < values_; ++value) {
    if (is_kept(value)) continue;
    // Never an operand's, which may have narrower elements.
    slots_[value] = static_cast<uint8_t>(std::countr_one(taken));
    taken |= uint64_t{1} << slots_[value];
    count = std::max<uint8_t>(count, slots_[value] + 1);
    for (Index earlier = inputs_; earlier < value; ++earlier) {
      if (last_read[earlier] == value && !is_kept(earlier))
        taken &= ~(uint64_t{1} << slots_[earlier]);
    }
  }
  return count;
}

bool FormulaJob::is_flat(Index operand, const Tile& tile) const {
  const lw_tensor& tensor = operand < inputs_ ? *formula_.inputs[operand] : formula_.output;
  return (tensor.type == LW_TYPE_F32 || tensor.type == LW_TYPE_S64) &&
         (tile.columns == 1 || across().strides[operand] == 1) &&
         (tile.rows == 1 || down().strides[operand] == tile.columns);
}

bool FormulaJob::is_uniform(Index value) const {
  if (value >= inputs_) return formula_.steps[value - inputs_].kind == LW_STEP_CONSTANT;
  return across().strides[value] == 0 && (tile_rows_ == 1 || down().strides[value] == 0);
}

bool FormulaJob::is_scale_shift(const lw_step& step) const {
  return step.kind == LW_STEP_MULTIPLY_ADD && is_uniform(step.operands[1]) &&
         is_uniform(step.operands[2]);
}

// One step on floats, straight from the inputs to the output.
bool FormulaJob::needs_no_slots() const {
  if (formula_.steps.size() != 1 || formula_.integers != 0) return false;
  const lw_step& step = formula_.steps[0];
  const Tile row{{}, 1, across().count, 0};
  for (Index i = 0; i < inputs_; ++i) {
    const bool is_one_number = is_scale_shift(step) && i != step.operands[0] && is_uniform(i);
    if (!is_flat(i, row) && !is_one_number) return false;
  }
  return step.kind != LW_STEP_CONSTANT && formula_.output.type == LW_TYPE_F32 &&
         is_flat(inputs_, row);
}

FormulaJob::Tile FormulaJob::tile_at(Index index) const {
  Tile tile{{}, tile_rows_, tile_columns_, across().count - tile_columns_};
  for (int i = loop_count_ - 1; index > 0; --i) {
    Index one = 1;
    Index& size = i == loop_count_ - 1 ? tile.columns : i == loop_count_ - 2 ? tile.rows : one;
    const Index pieces = divide_up(loops_[i].count, size);
    const Range range = piece(index % pieces, size, loops_[i].count);
    index /= pieces;
    size = range.count;
    if (i == loop_count_ - 1) tile.later_columns = across().count - range.end();
    for (Index j = 0; j <= inputs_; ++j) tile.offsets[j] += range.first * loops_[i].strides[j];
  }
  return tile;
}

// It spares the divisions of tile_at.
void FormulaJob::move_right(Tile& tile) const {
  for (Index j = 0; j <= inputs_; ++j) tile.offsets[j] += tile.columns * across().strides[j];
  tile.columns = std::min(tile.columns, tile.later_columns);
  tile.later_columns -= tile.columns;
}

void FormulaJob::fetch(Index input, const Tile& tile, Registers& registers) const {
  const lw_tensor& tensor = *formula_.inputs[input];
  const Index offset = tile.offsets[input];
  const void* start = static_cast<const std::byte*>(tensor.data) + offset * type_bytes(tensor.type);
  std::byte* slot = registers.slots + slots_[input] * slot_bytes_;
  const bool stays = is_flat(input, tile);
  registers.values[input] = stays ? start : slot;
  Registers::Fetched& fetched = registers.fetched[input];
  if (stays ||
      (fetched.offset == offset && fetched.rows >= tile.rows && fetched.columns == tile.columns))
    return;
  fetched = {offset, tile.rows, tile.columns};
  // A tile outgrows its slot only if it reads just one number from it.
  widen(*kernels_.math, tensor.type, {start, down().strides[input], across().strides[input]}, slot,
        tile.rows, tile_columns_ * kFloatBytes > slot_bytes_ ? 1 : tile.columns);
}

void FormulaJob::compute(Index index, Index count, void* result, const Registers& registers) const {
  const lw_step& step = formula_.steps[index];
  const StepKind& kind = kind_of(step);
  const auto operand = [&](int i) {
    return static_cast<const float*>(registers.values[step.operands[i < kind.operands ? i : 0]]);
  };
  const float* a = operand(0);
  auto* floats = static_cast<float*>(result);
  if (is_integer(telling_operand(step)))
    return kind.on_integers(a, operand(1), operand(2), result, count);
  if (is_scale_shift(step))
    return kernels_.math->scale_shift(a, operand(1), operand(2), floats, count);
  if (kind.on_floats != nullptr)
    return (kernels_.math->*kind.on_floats)(a, operand(1), operand(2), floats, count);
  if (step.kind == LW_STEP_TO_INTEGER) return truncate_floats(a, a, a, result, count);
  Epilogue epilogue;
  set_activation(step.activation, *kernels_.activation, epilogue);
  const ActivateFn activate = epilogue.clamps ? kernels_.activation->clamp : epilogue.activate;
  if (activate == nullptr) return kernels_.math->copy_rows({a, 0}, {1, count, floats, 0});
  activate(a, floats, count, epilogue.parameters[0], epilogue.parameters[1]);
}

void FormulaJob::deliver(const Tile& tile, const void* values) const {
  const int32_t type = formula_.output.type;
  void* start = static_cast<std::byte*>(const_cast<void*>(formula_.output.data)) +
                tile.offsets[inputs_] * type_bytes(type);
  const Rows<const void> from{values, tile.columns, 1};
  const Rows<void> to{start, down().strides[inputs_], across().strides[inputs_]};
  const auto* floats = static_cast<const float*>(values);
  if (is_integer(values_ - 1)) {
    narrow<int64_t>(type, from, to, tile.rows, tile.columns);
  } else if (type == LW_TYPE_F32 && to.step == 1) {
    kernels_.math->copy_rows({floats, tile.columns},
                             {tile.rows, tile.columns, static_cast<float*>(start), to.stride});
  } else if (type == LW_TYPE_F16 && to.step == 1) {
    for (Index i = 0; i < tile.rows; ++i) {
      kernels_.math->to_f16(floats + i * tile.columns, tile.columns,
                            static_cast<uint16_t*>(start) + i * to.stride);
    }
  } else {
    narrow<float>(type, from, to, tile.rows, tile.columns);
  }
}

void FormulaJob::run(Index unit, std::byte* /*scratch*/) const {
  Registers registers;
  for (Index i = 0; i < inputs_; ++i) registers.fetched[i].offset = -1;
  for (Index value = inputs_; value < values_; ++value) {
    const lw_step& step = formula_.steps[value - inputs_];
    auto* slot = reinterpret_cast<float*>(registers.slots + slots_[value] * slot_bytes_);
    registers.values[value] = slot;
    if (step.kind == LW_STEP_CONSTANT)
      kernels_.math->copy_rows({&step.constant, 0, true}, {1, tile_rows_ * tile_columns_, slot, 0});
  }
  const lw_tensor& output = formula_.output;
  const bool has_result_type = is_integer_type(output.type) == is_integer(values_ - 1);
  const Range tiles = piece(unit, unit_tiles_, tiles_);
  Tile tile{};
  for (Index index = tiles.first; index < tiles.end(); ++index) {
    if (tile.later_columns > 0) {
      move_right(tile);
    } else {
      tile = tile_at(index);
    }
    for (Index i = 0; i < inputs_; ++i) fetch(i, tile, registers);
    bool is_delivered = false;
    for (Index value = inputs_; value < values_; ++value) {
      if (formula_.steps[value - inputs_].kind == LW_STEP_CONSTANT) continue;
      is_delivered = value == values_ - 1 && has_result_type && is_flat(inputs_, tile);
      const void* result = is_delivered ? static_cast<const std::byte*>(output.data) +
                                              tile.offsets[inputs_] * type_bytes(output.type)
                                        : registers.values[value];
      compute(value - inputs_, tile.rows * tile.columns, const_cast<void*>(result), registers);
    }
    if (!is_delivered) deliver(tile, registers.values[values_ - 1]);
  }
}

}  // namespace lw
