// The calls over strided tensors. _tensors.py has checked the arguments and made the output.
#include <nanobind/stl/vector.h>

#include <deque>

#include "adapters/python/arrays.h"

namespace lanewise::python {
namespace {

// Holds the arrays of one call, and any copies that the library needs of them.
class Operands {
 public:
  // None gives an absent tensor.
  lw_tensor read(const char* name, nb::handle object, bool needs_rows = true) {
    if (object.is_none()) return {};
    Array& array = arrays_.emplace_back(name, object);
    array.require_type(LW_TYPE_F32);
    if (array.rank() > LW_MAX_RANK) array.refuse_shape("of at most 8 axes");
    if (!array.is_plain() || !is_expressible(array, needs_rows)) array.make_contiguous();
    lw_tensor tensor{array.data(), array.rank(), LW_TYPE_F32, {}, {}};
    for (int i = 0; i < array.rank(); ++i) {
      tensor.size[i] = array.shape()[i];
      tensor.stride[i] = array.stride(i);
    }
    return tensor;
  }

  const float* floats(const char* name, nb::handle object) {
    return static_cast<const float*>(read(name, object).data);
  }

  template <class Desc>
  void call(lw_status (*function)(const lw_context*, const Desc*), Desc& desc, nb::handle output,
            nb::handle context) {
    desc.output = static_cast<float*>(Array("out", output).data());
    call_unlocked([&, where = context_of(context)] { return function(where, &desc); });
  }

 private:
  // The library takes strides that are all 0 for its default.
  static bool is_expressible(const Array& array, bool needs_rows) {
    const int last = array.rank() - 1;
    if (last < 0) return true;
    if (needs_rows && array.shape()[last] > 1) return array.stride(last) == 1;
    for (int i = 0; i <= last; ++i) {
      if (array.stride(i) != 0) return true;
    }
    return false;
  }

  std::deque<Array> arrays_;
};

void run_binary(int64_t operation, nb::handle a, nb::handle b, nb::handle activation,
                nb::handle output, nb::handle context) {
  Operands operands;
  auto desc = make<lw_binary_desc>();
  desc.kind = operation;
  desc.a = operands.read("a", a, false);
  desc.b = operands.read("b", b, false);
  desc.activation = activation_of(activation);
  operands.call(lw_binary, desc, output, context);
}

void run_scale_shift(nb::handle x, nb::handle scale, nb::handle bias, nb::handle activation,
                     nb::handle output, nb::handle context) {
  Operands operands;
  auto desc = make<lw_scale_shift_desc>();
  desc.input = operands.read("x", x);
  desc.scale = operands.floats("scale", scale);
  desc.bias = operands.floats("bias", bias);
  desc.activation = activation_of(activation);
  operands.call(lw_scale_shift, desc, output, context);
}

void run_softmax(nb::handle x, float scale, nb::handle mask, nb::handle output,
                 nb::handle context) {
  Operands operands;
  auto desc = make<lw_softmax_desc>();
  desc.input = operands.read("x", x);
  desc.scale = scale;
  desc.mask = operands.read("mask", mask);
  operands.call(lw_softmax, desc, output, context);
}

void run_norm(int64_t kind, nb::handle x, nb::handle residual, nb::handle scale, nb::handle bias,
              float epsilon, nb::handle output, nb::handle context) {
  Operands operands;
  auto desc = make<lw_norm_desc>();
  desc.kind = kind;
  desc.input = operands.read("x", x);
  desc.residual = operands.read("residual", residual);
  desc.scale = operands.floats("scale", scale);
  desc.bias = operands.floats("bias", bias);
  desc.epsilon = epsilon;
  operands.call(lw_norm, desc, output, context);
}

void run_attention(nb::handle query, nb::handle key, nb::handle value, nb::handle mask,
                   const std::vector<int64_t>& key_counts, int32_t causal, float scale,
                   int64_t compute, nb::handle output, nb::handle context) {
  Operands operands;
  auto desc = make<lw_attention_desc>();
  desc.query = operands.read("query", query);
  desc.key = operands.read("key", key);
  desc.value = operands.read("value", value);
  desc.mask = operands.read("mask", mask);
  desc.key_counts = key_counts.empty() ? nullptr : key_counts.data();
  desc.causal = causal;
  desc.compute = compute;
  desc.scale = scale;
  operands.call(lw_attention, desc, output, context);
}

// Any argument may be None.
template <class... Arguments>
void define(nb::module_& module, const char* name, void (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}

}  // namespace

void bind_tensors(nb::module_& module) {
  define(module, "binary", run_binary);
  define(module, "scale_shift", run_scale_shift);
  define(module, "softmax", run_softmax);
  define(module, "norm", run_norm);
  define(module, "attention", run_attention);
}

}  // namespace lanewise::python
