#include <cmath>

#include "api/checked_tensor.h"
#include "api/diagnostics/observed_call.h"
#include "api/entry.h"
#include "api/quantization.h"
#include "kernels/ops/tensor/axis_jobs.h"

namespace lw {
namespace {

// An input and an output that differ only along the axis, and perhaps another input.
struct Operands {
  Tensor input{"input"};
  Tensor other{""};
  Tensor output{"output"};

  // Leaves in `desc` what the jobs need: all the strides.
  template <class Desc>
  lw_status read(Desc& desc, Types types, bool may_convert = false) {
    LW_TRY(input.read(desc.input, types));
    LW_TRY(output.read(desc.output, types));
    LW_REQUIRE(may_convert || output.type == input.type, "output.type is %d, but input.type is %d",
               output.type, input.type);
    LW_REQUIRE(output.rank == input.rank, "output.rank is %d, but input.rank is %d", output.rank,
               input.rank);
    LW_TRY(check_range("axis", desc.axis, 0, input.rank - 1));
    for (int i = 0; i < input.rank; ++i) {
      LW_REQUIRE(i == desc.axis || output.size[i] == input.size[i],
                 "output.size[%d] is %" PRId64 ", but input.size[%d] is %" PRId64, i,
                 output.size[i], i, input.size[i]);
    }
    desc.input = input;
    std::ranges::copy(output.stride, desc.output.stride);
    return LW_OK;
  }

  lw_status run(const lw_context& context, const char* operation, const Job& job) const {
    LW_TRY(check_memory(output, {}, {&input, &other}));
    return execute_call(context, job, {}, [&] {
      Call call = describe_call(operation, input.view(), output.view());
      call.inputs[1] = other.view();
      return call;
    });
  }
};

Tensor with_axis(Tensor tensor, Index axis, Index size, Index stride) {
  tensor.size[axis] = size;
  tensor.stride[axis] = stride;
  return tensor;
}

// Each index once, however it is broadcast.
lw_status check_indices(Tensor indices, Index size) {
  LW_TRY(indices.extent().check_pointer());
  for (int i = 0; i < indices.rank; ++i)
    indices.size[i] = indices.stride[i] == 0 ? 1 : indices.size[i];
  StridedLoops loops = loops_of(indices, indices, indices);
  loops.simplify(0);
  const BatchAxis &down = loops.rows(), across = loops.columns();
  for (Index row = 0; row < loops.planes() * down.count; ++row) {
    const int64_t* start = static_cast<const int64_t*>(indices.data) +
                           advanced(loops.plane_start(row / down.count), down, row % down.count).a;
    for (Index j = 0; j < across.count; ++j) {
      const int64_t index = start[j * across.a];
      LW_REQUIRE(index >= -size && index < size,
                 "indices holds %" PRId64 ", which is out of range for a size of %" PRId64, index,
                 size);
    }
  }
  return LW_OK;
}

lw_status move_by_index(const lw_context* context, const lw_index_desc* given, bool scatters) {
  Entry<lw_index_desc> entry;
  LW_TRY(entry.read(context, "desc", given));
  lw_index_desc desc = *given;
  Operands operands{.other = Tensor("indices")};
  auto& [input, indices, output] = operands;
  LW_TRY(operands.read(desc, kAnyType));
  LW_TRY(indices.read(desc.indices, {1 << LW_TYPE_S64, "LW_TYPE_S64"}));
  LW_TRY(indices.broadcast_to(scatters ? input : output));
  const Tensor& indexed = scatters ? output : input;
  if (indices.elements() > 0) LW_TRY(check_indices(indices, indexed.size[desc.axis]));
  const Tensor unmoving = with_axis(indexed, desc.axis, indices.size[desc.axis], 0);
  const StridedLoops loops =
      scatters ? loops_of(input, indices, unmoving) : loops_of(unmoving, indices, output);
  return operands.run(*context, scatters ? "scatter" : "gather",
                      IndexJob(context->machine, loops, desc, scatters));
}

}  // namespace
}  // namespace lw

lw_status lw_reduce(const lw_context* context, const lw_reduce_desc* given) {
  using namespace lw;
  Entry<lw_reduce_desc> entry;
  LW_TRY(entry.read(context, "desc", given));
  lw_reduce_desc desc = *given;
  LW_TRY(check_choice("kind", desc.kind, LW_REDUCE_MAXIMUM, "LW_REDUCE_"));
  Operands operands{.other = Tensor("centre")};
  auto& [input, centre, output] = operands;
  LW_TRY(operands.read(desc, {1 << LW_TYPE_F32 | 1 << LW_TYPE_S64, "LW_TYPE_F32 or LW_TYPE_S64"}));
  LW_TRY(check_entry("output.size", output.size, desc.axis, 1, 1));
  if (desc.centre.data != nullptr || desc.centre.rank != 0) {
    LW_REQUIRE(input.type == LW_TYPE_F32, "centre is set, but the input is not LW_TYPE_F32");
    LW_TRY(centre.read(desc.centre));
    LW_TRY(centre.broadcast_to(output));
  }
  return operands.run(*context, "reduce",
                      ReduceJob(context->machine, loops_of(input, centre, output), desc));
}

lw_status lw_resize(const lw_context* context, const lw_resize_desc* given) {
  using namespace lw;
  Entry<lw_resize_desc> entry;
  LW_TRY(entry.read(context, "desc", given));
  lw_resize_desc desc = *given;
  LW_TRY(check_choice("kind", desc.kind, LW_RESIZE_CUBIC, "LW_RESIZE_"));
  LW_TRY(check_choice("placement", desc.placement, LW_PLACE_ALIGN_CORNERS, "LW_PLACE_"));
  LW_TRY(check_choice("rounding", desc.rounding, LW_ROUND_UP, "LW_ROUND_"));
  LW_REQUIRE(std::isfinite(desc.scale) && desc.scale >= 0,
             "scale is %g; it must be finite, and not negative", double{desc.scale});
  LW_REQUIRE(std::isfinite(desc.cubic_coefficient), "cubic_coefficient is %g; it must be finite",
             double{desc.cubic_coefficient});
  Operands operands;
  const auto& [input, none, output] = operands;
  constexpr Types kResizable{1 << LW_TYPE_F32 | 1 << LW_TYPE_U8 | 1 << LW_TYPE_S8,
                             "LW_TYPE_F32, LW_TYPE_U8 or LW_TYPE_S8"};
  LW_TRY(operands.read(desc, kResizable, true));
  LW_TRY(read_encoding_of("input_encoding", input.type, desc.input_encoding));
  LW_TRY(read_encoding_of("output_encoding", output.type, desc.output_encoding));
  LW_REQUIRE(input.elements() > 0 || output.elements() == 0, "input is empty, but output is not");
  const StridedLoops loops = loops_of(input, none, with_axis(output, desc.axis, 1, 0));
  return operands.run(*context, "resize", ResizeJob(context->machine, loops, desc));
}

lw_status lw_gather(const lw_context* context, const lw_index_desc* desc) {
  return lw::move_by_index(context, desc, false);
}

lw_status lw_scatter(const lw_context* context, const lw_index_desc* desc) {
  return lw::move_by_index(context, desc, true);
}
