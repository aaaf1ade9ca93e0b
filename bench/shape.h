// What the benchmark times.
#pragma once

#include <map>
#include <memory>
#include <variant>

#include "reference/activation_problem.h"
#include "reference/layer_problem.h"
#include "reference/matmul_problem.h"

namespace lanewise::bench {

struct Shape {
  std::string suite;
  int64_t count = 1;  // How often its network runs it.
  std::variant<reference::MatmulCase, reference::LayerCase, reference::ActivationCase> work;
  bool is_backward = false;  // Of an f32 convolution: the gradients of its input, weights and bias.

  std::string operation() const;
  reference::Precision precision() const;
  // Nothing if its operation lacks that precision.
  std::optional<Shape> in(const reference::Precision& precision) const;
  std::string describe() const;
  // Of the direct method, whichever runs. An activation counts one for each element.
  double flops() const;
  // Of the operands, each counted once.
  double bytes() const;
  // The shares of those two that a kernel cannot skip. It need not multiply padding, nor read the
  // pixels that a stride steps over.
  double needed_share_of_flops() const;
  double needed_share_of_bytes() const;
  std::unique_ptr<reference::Problem> make_problem() const;
};

// One shape as text: a line of a CSV file, or an argument.
struct Record {
  struct Cell {
    std::string text;
    std::string place;  // For errors, such as "a.csv, line 3, column 2".
  };

  std::string place;
  std::map<std::string, Cell> cells;  // By column name, in lower case.
  bool has_decimal_points = true;     // As against commas, which other separators allow.
};

bool is_shape_column(const std::string& name);

// Throws, naming `place`, if the shape is too large for this machine's memory.
void check_memory(const Shape& shape, const std::string& place);

// The columns decide the operation. Throws, naming the cell, if the shape is bad or too large for
// this machine's memory.
Shape read_shape(const Record& record);

}  // namespace lanewise::bench
