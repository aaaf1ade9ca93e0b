// Walks a program, deciding where each value lies and collecting the steps that compute it.
#pragma once

#include "adapters/onnxruntime/plan/plan.h"

namespace lanewise::onnx {

// What a first walk learns of concatenations, so that a second can write their inputs in place.
struct Seats {
  struct Seat {
    ValueId whole;
    int64_t axis, first;
  };
  struct Whole {
    Sizes sizes;
    Order order;
  };
  std::map<ValueId, Seat> of_part;
  std::map<ValueId, Whole> wholes;
};

class Planner {
 public:
  Planner(const Program& program, const std::vector<InputShape>& inputs, const Context& context,
          Seats& seats);
  Plan finish() &&;

  const Context& context() const { return context_; }
  Seats& seats() { return seats_; }
  // Absent if the operation has no such input.
  View input(const Operation& operation, size_t index) const;
  // Throws if it lies nowhere, so that it can never pass for an input that was left out.
  const View& view_of(ValueId value) const;
  const Sizes& integers(ValueId value) const;
  bool feeds_window(ValueId value) const { return feeds_window_[value]; }

  View temporary(const Sizes& sizes, const Order& order);
  // Where to compute `value`: as rows in `order`, perhaps with gaps between them.
  View place(ValueId value, const Sizes& sizes, const Order& order);
  // Whether `view` is all of a buffer that no later operation reads.
  bool can_overwrite(const View& view) const;

  // `view` itself if it suits, and otherwise a copy that does.
  View as_rows(const View& view, const Order& order);
  View as_dense(const View& view, const Order& order);
  View as_reshaped(const View& view, const Sizes& sizes);
  // With stride 1 along its last axis, and the others as they are.
  View with_plain_rows(const View& view);

  template <class Desc>
  const Layer& make_layer(const Desc& desc) {
    return *plan_.layers.emplace_back(std::make_unique<Layer>(desc));
  }
  View zeros(const Sizes& sizes, const Order& order);
  void copy(const View& from, const View& to);
  // Plans the operation's general steps in its place.
  View unfuse(const Operation& operation);
  // `output` comes first, and without elements it needs no step.
  void add_step(const View& output, std::initializer_list<View> inputs, Step step);
  // Calls add(output, a, b) on pieces that have no more axes than the library takes. The operands
  // broadcast to the output or are absent, and the last axis stays whole.
  static void in_pieces(const View& output, const View& a, const View& b,
                        const std::function<void(const View&, const View&, const View&)>& add);
  void reserve_workspace(size_t bytes) {
    plan_.workspace_bytes = std::max(plan_.workspace_bytes, bytes);
  }

 private:
  View compute(const Operation& operation);
  View add_buffer(Buffer buffer, const Sizes& sizes, const Order& order);
  View copied(const View& view, const Order& order);
  void bind(ValueId value, const View& view);
  void deliver(size_t output);

  const Program& program_;
  const Context& context_;
  Seats& seats_;
  Plan plan_;
  std::vector<View> views_;
  std::vector<bool> feeds_window_;
  // The last operation that reads each value, and each buffer.
  std::vector<size_t> value_needed_until_;
  std::vector<size_t> buffer_needed_until_;
  size_t current_ = 0;
};

// LW_BINARY_*. `output` is the value that it computes, or kNone for a step on the way to one.
View combine(Planner& planner, int64_t kind, const View& left, const View& right,
             lw_activation activation = {}, ValueId output = kNone);

// Each adds an operation's steps, and returns where its output lies.
View plan(Planner& planner, const Operation& operation, const Dense& dense);
View plan(Planner& planner, const Operation& operation, const Columns& columns);
View plan(Planner& planner, const Operation& operation, const Conv& conv);
View plan(Planner& planner, const Operation& operation, const Pool& pool);
View plan(Planner& planner, const Operation& operation, const MatMul& product);
View plan(Planner& planner, const Operation& operation, const Attention& attention);
View plan(Planner& planner, const Operation& operation, const Elementwise& elementwise);
View plan(Planner& planner, const Operation& operation, const BatchNorm& norm);
View plan(Planner& planner, const Operation& operation, const Binary& binary);
View plan(Planner& planner, const Operation& operation, const Softmax& softmax);
View plan(Planner& planner, const Operation& operation, const Norm& norm);
View plan(Planner& planner, const Operation& operation, const Concat& concat);
View plan(Planner& planner, const Operation& operation, const Reshape& reshape);
View plan(Planner& planner, const Operation& operation, const Transpose& transpose);

}  // namespace lanewise::onnx
