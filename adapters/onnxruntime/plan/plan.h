// A program laid out for one set of input shapes: library calls over buffers. It is immutable, so
// concurrent runs share it.
#pragma once

#include <algorithm>

#include "adapters/onnxruntime/plan/view.h"
#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

struct Buffer {
  enum class Home { kArena, kInput, kOutput, kConstant };

  Home home = Home::kArena;
  int64_t place = 0;  // Its offset in the arena, or else which input or output it is.
  int64_t floats = 0;
  const float* constant = nullptr;
  // The steps between which it holds something.
  int64_t first_step = INT64_MAX;
  int64_t last_step = -1;
};

// The memory and threads of one run.
struct Frame {
  float* at(const View& view) const {
    return view.is_present() ? buffers[view.buffer] + view.offset : nullptr;
  }
  lw_tensor tensor(const View& view) const {
    require(view.rank() <= LW_MAX_RANK, "a step has more than 8 axes");
    lw_tensor tensor = lanewise::tensor(at(view), view.sizes);
    std::ranges::copy(view.strides, tensor.stride);
    return tensor;
  }
  // A descriptor whose output is `view`.
  template <class Desc>
  Desc writing(const View& view) const {
    require(view.rank() <= LW_MAX_RANK, "a step has more than 8 axes");
    auto desc = make<Desc>();
    desc.output = at(view);
    std::ranges::copy(view.strides, desc.output_stride);
    return desc;
  }
  template <class Desc>
  void lend_workspace(Desc& desc) const {
    desc.workspace = workspace.data();
    desc.workspace_size = workspace.size();
  }

  const Context& context;
  std::span<float* const> buffers;
  std::span<std::byte> workspace;
};

using Step = std::function<void(const Frame&)>;

// What a plan depends on.
struct InputShape {
  Sizes sizes;
  Sizes integers;  // The elements of an int64 input, which are some other tensor's sizes.

  bool operator==(const InputShape&) const = default;
};

struct Plan {
  std::vector<InputShape> inputs;
  std::vector<Sizes> outputs;
  std::vector<Buffer> buffers;
  std::vector<std::unique_ptr<Layer>> layers;  // Those that depend on the shapes, such as pools.
  std::vector<Step> steps;
  int64_t arena_floats = 0;
  size_t workspace_bytes = 0;
};

// The plan refers to `program`, and suits any context like this one.
Plan make_plan(const Program& program, const std::vector<InputShape>& inputs,
               const Context& context);

// Places the arena's buffers so that those in use together do not meet. Returns the arena's size.
int64_t lay_out_arena(std::vector<Buffer>& buffers);

}  // namespace lanewise::onnx
