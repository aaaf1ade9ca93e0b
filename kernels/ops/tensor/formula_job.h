// Evaluates a formula a tile at a time. Each value of a tile is a flat array, in a slot on the
// stack, so the steps meet in L1 and memory is passed over once. An f32 operand that is already
// flat stays where it is, and one that is the same for the next tile is not fetched again.
#pragma once

#include <span>

#include "kernels/ops/job.h"
#include "kernels/ops/tensor/formula_steps.h"

namespace lw {

// Checked, and with every input broadcast to the output.
struct Formula {
  std::span<const lw_tensor* const> inputs;
  std::span<const lw_step> steps;
  const lw_tensor& output;
  uint64_t integers;  // A bit for each value that is one.
};

class FormulaJob final : public Job {
 public:
  FormulaJob(const Machine& machine, const Formula& formula);
  void run(Index unit, std::byte* scratch) const override;

 private:
  static constexpr int kMostValues = LW_MAX_INPUTS + LW_MAX_STEPS;

  // The output's stride comes after the inputs'.
  using Strides = std::array<Index, LW_MAX_INPUTS + 1>;
  struct Loop {
    Index count;
    Strides strides;
  };
  struct Tile {
    Strides offsets;
    Index rows, columns;
    Index later_columns;  // In its rows.
  };
  // What a unit keeps from tile to tile.
  struct Registers;

  void order_loops();
  Index assign_slots();
  bool is_integer(Index value) const { return (formula_.integers >> value & 1) != 0; }
  const Loop& down() const { return loops_[loop_count_ - 2]; }
  const Loop& across() const { return loops_[loop_count_ - 1]; }
  bool is_flat(Index operand, const Tile& tile) const;
  // Within any one tile.
  bool is_uniform(Index value) const;
  bool is_scale_shift(const lw_step& step) const;
  bool needs_no_slots() const;
  Tile tile_at(Index index) const;
  void move_right(Tile& tile) const;

  void fetch(Index input, const Tile& tile, Registers& registers) const;
  void compute(Index step, Index count, void* result, const Registers& registers) const;
  void deliver(const Tile& tile, const void* values) const;

  const Formula& formula_;
  const Kernels& kernels_;
  const Index inputs_;
  const Index values_;
  std::array<Loop, LW_MAX_RANK + 2> loops_;
  int loop_count_ = 0;
  std::array<uint8_t, kMostValues> slots_;
  Index slot_bytes_ = 0;
  Index tile_rows_ = 1, tile_columns_ = 1;
  Index tiles_ = 0, unit_tiles_ = 1;
};

}  // namespace lw
