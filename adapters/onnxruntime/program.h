// A part of a graph as a list of kernels. It is immutable, so concurrent runs share it.
//
// There is no plan for each set of shapes. A kernel works out its shapes and then calls the
// library, so a new sequence length costs no more than an old one.
#pragma once

#include <functional>

#include "adapters/onnxruntime/run/tensor.h"

namespace lanewise::onnx {

class Run;

// Reads the inputs of the run's current operation, and gives its outputs.
using Kernel = std::function<void(Run&)>;

struct Operation {
  Kernel kernel;
  Sizes inputs, outputs;  // Values, or kNone.
  Sizes releases;         // The values that no later operation reads.
  std::vector<Operation> fallback;
  const Node* node;  // For its name.
};

// Where a value lies in a concatenation along `axis`, if the declared sizes are true.
struct Seat {
  ValueId whole = kNone;
  int64_t axis = 0;
  int64_t first = 0, count = 0, total = 0;
};

struct Variable {
  int slot = kNone;  // Among the run's tensors, or the program's constants.
  int output = kNone;
  int seat = kNone;
  Type type = Type::kOther;
  bool is_constant = false;
  bool feeds_window = false;
};

struct Program {
  // `prepared` has been through rewrite.h. Throws if it is not valid.
  explicit Program(Graph prepared);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Graph graph;
  std::vector<Operation> operations;
  std::vector<Variable> variables;  // By value.
  std::vector<Tensor> constants;
  std::vector<Seat> seats;
  int slots = 0;
  size_t weight_bytes = 0;  // Of all its layers.
};

}  // namespace lanewise::onnx
