// Descriptors from the dictionaries that the Python half has checked, and images from arrays.
#pragma once

#include <optional>

#include "adapters/python/arrays.h"

namespace lanewise::python {

// They point into `fields`.
lw_dense_desc read_dense(const nb::dict& fields);
lw_conv_desc read_conv(const nb::dict& fields);
lw_pool_desc read_pool(const nb::dict& fields);

// Elements from each pixel to the next, if they are evenly spaced rows of channels.
std::optional<int64_t> pixel_stride(const Array& array);
// The same, once it has been copied if they are not.
int64_t readable_stride(Array& array);

// Requires [batch, size..., channels], or with a rank of 0 any [..., channels].
void require_image(const Array& array, int64_t rank, int64_t channels);

}  // namespace lanewise::python
