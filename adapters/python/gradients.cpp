// The backward passes. Python has checked the description; the images are checked here.
#include <algorithm>
#include <vector>

#include "adapters/python/descriptors.h"

namespace lanewise::python {
namespace {

class Backward {
 public:
  Backward(nb::handle x, nb::handle output_gradient, int64_t rank, int64_t input_channels)
      : input_("x", x), output_gradient_("output_gradient", output_gradient), rank_(rank) {
    input_.require_type(LW_TYPE_F32);
    output_gradient_.require_type(LW_TYPE_F32);
    require_image(input_, rank, input_channels);
    desc.batch = input_.shape()[0];
    std::copy_n(input_.shape().begin() + 1, rank, desc.input_size);
  }

  // plan() gives the output's size, and can fail only by the input's.
  template <class Plan>
  void read_images(int64_t output_channels, Plan plan) {
    std::vector<Py_ssize_t> shape{input_.shape()[0]};
    try {
      const lw_plan sizes = plan();
      shape.insert(shape.end(), sizes.output_size, sizes.output_size + rank_);
    } catch (const Error& error) {
      input_.refuse_shape(std::string("one that the window fits: ") + error.what());
    }
    shape.push_back(output_channels);
    output_gradient_.require_shape(shape);
    desc.input_stride = readable_stride(input_);
    desc.input = static_cast<const float*>(input_.data());
    desc.output_gradient_stride = readable_stride(output_gradient_);
    desc.output_gradient = static_cast<const float*>(output_gradient_.data());
  }

  nb::object add_input_gradient() {
    const Array result(input_.shape(), LW_TYPE_F32);
    desc.input_gradient = static_cast<float*>(result.data());
    return result.object();
  }

  lw_gradient_desc desc = make<lw_gradient_desc>();

 private:
  Array input_;
  Array output_gradient_;
  int64_t rank_;
};

float* floats_or_null(nb::handle array) {
  return array.is_none() ? nullptr : static_cast<float*>(Array("a gradient", array).data());
}

// Fills the two arrays that are given, and returns the input's gradient if that is wanted.
nb::object conv_gradients(const nb::dict& fields, nb::handle x, nb::handle output_gradient,
                          bool wants_input, nb::handle of_weight, nb::handle of_bias,
                          nb::handle context) {
  const lw_context* const where = context_of(context);
  const lw_conv_desc conv = read_conv(fields);
  packed_size(conv);  // Checks it.
  Backward pass(x, output_gradient, conv.window.rank, conv.input_channels);
  pass.read_images(conv.output_channels, [&] {
    auto result = make<lw_plan>();
    check(lw_conv_gradients_plan(where, &conv, &pass.desc, &result));
    return result;
  });
  nb::object of_input = wants_input ? pass.add_input_gradient() : nb::none();
  pass.desc.weight_gradient = floats_or_null(of_weight);
  pass.desc.bias_gradient = floats_or_null(of_bias);
  call_unlocked([&] { return lw_conv_gradients(where, &conv, &pass.desc); });
  return of_input;
}

nb::object pool_gradient(const nb::dict& fields, nb::handle x, nb::handle output_gradient,
                         nb::handle context) {
  const lw_context* const where = context_of(context);
  const lw_pool_desc pool = read_pool(fields);
  const Layer layer(pool);
  Backward pass(x, output_gradient, pool.window.rank, pool.channels);
  pass.read_images(pool.channels, [&] {
    auto run = make<lw_run_desc>();
    std::ranges::copy(pass.desc.input_size, run.input_size);
    auto result = make<lw_plan>();
    check(lw_layer_plan(where, layer.get(), &run, &result));
    return result;
  });
  nb::object of_input = pass.add_input_gradient();
  call_unlocked([&] { return lw_pool_gradient(where, &pool, &pass.desc); });
  return of_input;
}

nb::object activation_gradient(nb::handle x, nb::handle output_gradient, nb::handle how,
                               nb::handle context) {
  Array operands[] = {{"x", x}, {"output_gradient", output_gradient}};
  for (Array& operand : operands) {
    operand.require_type(LW_TYPE_F32);
    operand.require_shape(operands[0].shape());
    if (!operand.is_plain() || !operand.is_contiguous()) operand.make_contiguous();
  }
  const Array result(operands[0].shape(), LW_TYPE_F32);
  const auto floats = [](const Array& array) { return static_cast<float*>(array.data()); };
  call_unlocked([where = context_of(context), activation = activation_of(how),
                 count = result.size(), input = floats(operands[0]), gradient = floats(operands[1]),
                 target = floats(result)] {
    return lw_activation_gradient(where, activation, count, input, gradient, target);
  });
  return result.object();
}

}  // namespace

void bind_gradients(nb::module_& module) {
  const auto any = [](const char* name) { return nb::arg(name).none(); };
  module.def("conv_gradients", conv_gradients, nb::arg("fields"), any("x"), any("output_gradient"),
             nb::arg("wants_input"), any("of_weight"), any("of_bias"), any("context"));
  module.def("pool_gradient", pool_gradient, nb::arg("fields"), any("x"), any("output_gradient"),
             any("context"));
  module.def("activation_gradient", activation_gradient, any("x"), any("output_gradient"),
             nb::arg("how"), any("context"));
}

}  // namespace lanewise::python
