#include "adapters/python/descriptors.h"

#include <algorithm>

namespace lanewise::python {
namespace {

// Absent entries leave a descriptor's defaults.
class Fields {
 public:
  explicit Fields(const nb::dict& fields) : fields_(fields) {}

  template <class T>
  void read(const char* name, T& field) const {
    if (!fields_.contains(name) || fields_[name].is_none()) return;
    const nb::object value = fields_[name];
    if constexpr (std::is_array_v<T>) {
      for (size_t i = 0; i < std::min(nb::len(value), std::size(field)); ++i)
        field[i] = nb::cast<int64_t>(value[i]);
    } else if constexpr (std::is_same_v<T, const char*>) {
      field = nb::cast<nb::bytes>(value).c_str();
    } else if constexpr (std::is_pointer_v<T>) {
      field = static_cast<T>(Array(name, value).data());
    } else if constexpr (std::is_same_v<T, lw_activation>) {
      field = activation_of(value);
    } else if constexpr (std::is_same_v<T, lw_encoding>) {
      field = encoding_of(value);
    } else {
      field = nb::cast<T>(value);
    }
  }

 private:
  const nb::dict& fields_;
};

#define LW_READ(owner, field) fields.read(#field, (owner).field)

template <class Desc>
Desc read_common(const Fields& fields) {
  auto desc = make<Desc>();
  LW_READ(desc, scale);
  LW_READ(desc, bias);
  LW_READ(desc, activation);
  LW_READ(desc, name);
  return desc;
}

template <class Desc>
Desc read_weighted(const Fields& fields) {
  auto desc = read_common<Desc>(fields);
  LW_READ(desc, input_channels);
  LW_READ(desc, output_channels);
  LW_READ(desc, weights);
  LW_READ(desc, weight_output_stride);
  LW_READ(desc, weight_input_stride);
  LW_READ(desc.quantization, source_format);
  LW_READ(desc.quantization, weight_format);
  LW_READ(desc.quantization, block_size);
  LW_READ(desc.quantization, compute);
  LW_READ(desc.quantization, weight_scales);
  LW_READ(desc.quantization, weight_zero_points);
  LW_READ(desc.quantization, integer_bias);
  LW_READ(desc.quantization, input);
  LW_READ(desc.quantization, output);
  LW_READ(desc.quantization, residual);
  return desc;
}

void read_window(const Fields& fields, lw_window& window) {
  LW_READ(window, rank);
  LW_READ(window, padding);
  LW_READ(window, kernel);
  LW_READ(window, stride);
  LW_READ(window, dilation);
  LW_READ(window, pad_begin);
  LW_READ(window, pad_end);
}

}  // namespace

lw_dense_desc read_dense(const nb::dict& fields) {
  return read_weighted<lw_dense_desc>(Fields(fields));
}

lw_conv_desc read_conv(const nb::dict& given) {
  const Fields fields(given);
  auto desc = read_weighted<lw_conv_desc>(fields);
  read_window(fields, desc.window);
  LW_READ(desc, groups);
  LW_READ(desc, transposed);
  LW_READ(desc, output_padding);
  LW_READ(desc, weight_kernel_stride);
  LW_READ(desc, algorithm);
  LW_READ(desc, input_size_hint);
  return desc;
}

lw_pool_desc read_pool(const nb::dict& given) {
  const Fields fields(given);
  auto desc = read_common<lw_pool_desc>(fields);
  read_window(fields, desc.window);
  LW_READ(desc, channels);
  LW_READ(desc, kind);
  LW_READ(desc, global);
  LW_READ(desc, ceil_mode);
  LW_READ(desc, count_padding);
  LW_READ(desc, input);
  LW_READ(desc, output);
  return desc;
}

std::optional<int64_t> pixel_stride(const Array& array) {
  const Sizes shape = array.shape();
  const int last = array.rank() - 1;
  if (!array.is_plain() || (shape[last] > 1 && array.stride(last) != 1)) return {};
  int64_t stride = shape[last];
  int64_t pixels = 1;
  for (int axis = last - 1; axis >= 0 && pixels > 0; pixels *= shape[axis--]) {
    if (shape[axis] <= 1) continue;
    if (pixels == 1) stride = array.stride(axis);
    if (stride < shape[last] || array.stride(axis) != pixels * stride) return {};
  }
  return stride;
}

int64_t readable_stride(Array& array) {
  if (const std::optional stride = pixel_stride(array)) return *stride;
  array.make_contiguous();
  return array.shape().back();
}

void require_image(const Array& array, int64_t rank, int64_t channels) {
  const Sizes shape = array.shape();
  if ((rank == 0 ? shape.empty() : array.rank() != rank + 2) || shape.back() != channels) {
    constexpr const char* kAxes[] = {"...", "batch, length", "batch, height, width",
                                     "batch, depth, height, width"};
    array.refuse_shape(std::string("(") + kAxes[rank] + ", " + std::to_string(channels) + ")");
  }
  if (std::ranges::count(shape.subspan(1, rank), 0) != 0)
    array.refuse_shape("an image with at least one pixel");
}

}  // namespace lanewise::python
