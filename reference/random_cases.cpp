// Each draw is a statement of its own, since compilers order a call's arguments differently.
#include "reference/random_cases.h"

#include <bit>

namespace lanewise::reference {
namespace {

// As often small as large, since most edge cases are small.
int64_t up_to(int64_t limit, Random& random) {
  return random.between(1, random.one_in(3) ? std::min<int64_t>(limit, 5) : limit);
}

void add_epilogue(LayerCase& shape, Random& random) {
  shape.has_scale = random.one_in(3);
  shape.has_bias = random.one_in(2);
  shape.has_residual = random.one_in(3);
  if (random.one_in(2)) shape.activation.kind = random.between(1, LW_ACTIVATION_GELU_TANH);
  if (shape.activation.kind == LW_ACTIVATION_CLAMP)
    shape.activation = {LW_ACTIVATION_CLAMP, -0.5F, 1.25F};
}

void set_channels(LayerCase& shape, int64_t groups, int64_t most_inputs, int64_t most_outputs,
                  Random& random) {
  shape.groups = groups;
  shape.input_channels = groups * up_to(most_inputs, random);
  shape.output_channels = groups * up_to(most_outputs, random);
}

void add_axes(LayerCase& shape, int64_t rank, int64_t size, Random& random) {
  const int64_t longest = rank == 1 ? 20 * size : rank == 2 ? 5 + 3 * size : 3 + size;
  shape.axes.resize(rank);
  for (AxisCase& axis : shape.axes) {
    axis.input = random.between(1, shape.is_transposed() ? longest / 2 : longest);
    axis.kernel = random.between(1, 6 - rank);
    axis.stride = random.pick({1, 1, 2, 3});
    axis.dilation = random.pick({1, 1, 1, 2, 3});
    const int64_t widest_pad = random.one_in(8) ? axis.kernel + 2 : axis.kernel / 2;
    axis.pad_begin = random.between(0, widest_pad);
    axis.pad_end = random.between(0, widest_pad);
    if (shape.is_transposed()) axis.output_padding = random.between(0, axis.stride - 1);
  }
}

void set_square_window(LayerCase& shape, int64_t kernel, int64_t stride, int64_t dilation) {
  for (AxisCase& axis : shape.axes) {
    axis.kernel = kernel;
    axis.stride = stride;
    axis.dilation = dilation;
    axis.pad_begin = std::min(axis.pad_begin, kernel - 1);
  }
}

void make_thin(LayerCase& shape, int64_t size, Random& random) {
  shape.axes.back().input += random.between(0, 60 * size);
  set_channels(shape, random.pick({1, 1, 1, 2, 3, 21}), 3, 3, random);
  if (shape.groups == 1 && random.one_in(2)) {
    shape.output_channels = random.pick({16, 29, 32, 48});
  } else if (random.one_in(4)) {
    shape.kind = random.one_in(2) ? LayerKind::kMaxPool : LayerKind::kAveragePool;
    shape.output_channels = shape.groups = shape.input_channels;
  }
}

LayerCase draw_layer(Family family, int64_t size, Random& random) {
  const bool is_transposed = family == Family::kTransposed || family == Family::kLongStride;
  LayerCase shape{.kind = is_transposed ? LayerKind::kTransposedConv : LayerKind::kConv};
  add_epilogue(shape, random);
  shape.batch = random.between(1, 2);
  const bool is_planar = family == Family::kWinograd || family == Family::kDepthwise;
  add_axes(shape, is_planar ? 2 : random.pick({1, 2, 2, 3}), size, random);
  switch (family) {
    case Family::kDense:
      shape.kind = LayerKind::kDense;
      shape.axes.clear();
      shape.batch = up_to(14 * size, random);
      set_channels(shape, 1, 70 * size * size, 70 * size, random);
      break;
    case Family::kPointwise:
      shape.axes.assign(2, {.input = up_to(4 * size, random)});
      set_channels(shape, 1, 40 * size, 40 * size, random);
      break;
    case Family::kFewOutputs:
      set_channels(shape, random.between(1, 2), 1, 12, random);
      shape.input_channels *= random.between(16, 40 * size);
      break;
    case Family::kNarrowGroups: {
      shape.groups = random.between(2, 12 * size);
      const int64_t width = random.pick({1, 1, 2, 4, 8});
      shape.input_channels = shape.groups * width;
      shape.output_channels = shape.input_channels * (width == 1 ? random.between(1, 5) : 1);
      if (random.one_in(4)) shape.kind = LayerKind::kTransposedConv;
      break;
    }
    case Family::kDepthwise: {
      shape.groups = random.between(2, 5 * size);
      shape.input_channels = shape.output_channels = shape.groups *= random.pick({1, 4, 8});
      const int64_t kernel = random.pick({3, 5, 7});
      set_square_window(shape, kernel, random.between(1, 2), 1);
      shape.axes[1].input += random.between(0, 16);
      shape.axes[1].pad_end = random.between(0, kernel / 2);
      break;
    }
    case Family::kWinograd:
      set_channels(shape, 1, 20 * size, 24 * size, random);
      set_square_window(shape, 3, 1, random.pick({1, 1, 2}));
      shape.algorithm = LW_CONV_WINOGRAD;
      shape.hints_size = random.one_in(2);
      break;
    case Family::kPool:
      shape.kind = random.one_in(2) ? LayerKind::kMaxPool : LayerKind::kAveragePool;
      shape.input_channels = shape.output_channels = shape.groups = up_to(40 * size, random);
      shape.ceil_mode = random.one_in(2);
      shape.counts_padding = random.one_in(2);
      break;
    case Family::kThin: make_thin(shape, size, random); break;
    case Family::kLongStride: {
      set_channels(shape, 1, 40, 20, random);
      AxisCase& x = shape.axes.back();
      x.input = random.between(1, 2 + size);
      x.stride = random.pick({5, 16, 17, 40});
      x.kernel = random.between(x.stride, 3 * x.stride);
      x.pad_begin = random.between(0, x.kernel / 2);
      x.pad_end = random.between(0, x.kernel / 2);
      for (AxisCase& axis : shape.axes) axis.dilation = 1;
      break;
    }
    default:
      set_channels(shape, random.pick({1, 1, 2, 3}), 12 * size, 24 * size, random);
      shape.algorithm = LW_CONV_DIRECT;
  }
  return shape;
}

}  // namespace

LayerCase random_layer(Family family, int64_t size, Random& random) {
  for (;;) {
    LayerCase shape = draw_layer(family, size, random);
    if (shape.has_output()) return shape;
  }
}

LayerCase random_integer_layer(Family family, int64_t size, Random& random) {
  LayerCase shape = random_layer(family, size, random);
  Precision& precision = shape.precision;
  precision.weights = random.one_in(8) ? LW_WEIGHTS_U8 : LW_WEIGHTS_S8;
  precision.input = random.one_in(2) ? LW_TYPE_U8 : LW_TYPE_S8;
  precision.output = static_cast<int32_t>(random.between(LW_TYPE_F32, LW_TYPE_S32));
  precision.has_weight_zero_points = random.one_in(6);
  precision.has_tensor_zero_points = !random.one_in(4);
  precision.has_integer_bias = random.one_in(2);
  if (precision.output == LW_TYPE_S32) {
    shape.has_scale = shape.has_bias = shape.has_residual = false;
    shape.activation = {};
  }
  return shape;
}

LayerCase random_compressed_dense(int32_t format, int64_t size, Random& random) {
  LayerCase shape = random_layer(Family::kDense, size, random);
  Precision& precision = shape.precision;
  precision.weights = format;
  if (precision.has_blocks())
    precision.compute = random.one_in(2) ? LW_COMPUTE_F32 : LW_COMPUTE_INT8;
  const lw_weight_format_info& info = precision.format();
  if (info.max_block_size > info.block_size) {
    const int doublings =
        std::countr_zero(static_cast<uint64_t>(info.max_block_size / info.block_size));
    precision.block_size = static_cast<int32_t>(info.block_size << random.between(0, doublings));
  }
  if (info.has_scale_arrays != 0) precision.has_weight_zero_points = random.one_in(2);
  return shape;
}

LayerCase random_int16_layer(Family family, int64_t size, Random& random) {
  LayerCase shape = random_layer(family, size, random);
  shape.precision = kInt16;
  const int64_t more_blocks = random.one_in(4) ? 256 : 0;
  shape.input_channels += shape.groups * (more_blocks + (family == Family::kDense ? 0 : 31));
  if (family != Family::kDense) shape.output_channels += shape.groups * 31;
  return shape;
}

LayerCase random_gradient_layer(Family family, int64_t size, Random& random) {
  LayerCase shape = random_layer(family, size, random);
  if (random.one_in(3)) shape.input_channels += shape.is_pool() ? 0 : 30 * shape.groups;
  const int64_t image_products =
      shape.output_pixels() / shape.batch * std::max(shape.weight_count(), shape.output_channels);
  const int64_t most =
      std::min(2'000'000 * size / image_products, 3000 * shape.batch / shape.output_pixels());
  if (random.one_in(2)) shape.batch = random.between(1, std::max<int64_t>(most, 1));
  return shape;
}

MatmulCase random_matmul(int64_t size, Random& random) {
  MatmulCase shape;
  shape.m = up_to(20 * size, random);
  shape.n = up_to(70 * size, random);
  shape.k = up_to(50 * size * size, random);
  shape.transpose_a = random.one_in(2);
  shape.transpose_b = random.one_in(2);
  if (random.one_in(2)) shape.alpha = -0.75F;
  if (random.one_in(2)) shape.beta = random.one_in(2) ? 1 : 0.3F;
  for (int axis = 0; axis < 2; ++axis) {
    shape.batch[axis] = random.pick({1, 1, 1, 2});
    shape.broadcasts_a[axis] = random.one_in(3);
    shape.broadcasts_b[axis] = random.one_in(3);
  }
  return shape;
}

}  // namespace lanewise::reference
