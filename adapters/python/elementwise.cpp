// Calls that take each element of an array on its own.
#include "adapters/python/arrays.h"

namespace lanewise::python {
namespace {

// call(context, count, input, output) fills an array of x's shape.
template <class Call>
nb::object map_elements(nb::handle x, int32_t input_type, int32_t output_type, nb::handle context,
                        Call call) {
  Array input("x", x);
  input.require_type(input_type);
  if (!input.is_plain() || !input.is_contiguous()) input.make_contiguous();
  const Array output(input.shape(), output_type);
  const int64_t count = input.size();
  call_unlocked([&, where = context_of(context), from = input.data(), to = output.data()] {
    return call(where, count, from, to);
  });
  return output.object();
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  const auto def = [&](const char* name, auto function) {
    module.def(name, function, nb::arg("x"), nb::arg("how"), nb::arg("context").none());
  };
  def("activate", [](nb::handle x, nb::handle how, nb::handle context) {
    return map_elements(x, LW_TYPE_F32, LW_TYPE_F32, context,
                        [activation = activation_of(how)](const lw_context* where, int64_t count,
                                                          void* from, void* to) {
                          return lw_activate(where, activation, count, static_cast<float*>(from),
                                             static_cast<float*>(to));
                        });
  });
  def("quantize", [](nb::handle x, nb::handle how, nb::handle context) {
    const lw_encoding encoding = encoding_of(how);
    return map_elements(x, LW_TYPE_F32, encoding.type, context,
                        [&](const lw_context* where, int64_t count, void* from, void* to) {
                          return lw_quantize(where, encoding, count, static_cast<float*>(from), to);
                        });
  });
  def("dequantize", [](nb::handle x, nb::handle how, nb::handle context) {
    const lw_encoding encoding = encoding_of(how);
    return map_elements(x, encoding.type, LW_TYPE_F32, context,
                        [&](const lw_context* where, int64_t count, void* from, void* to) {
                          return lw_dequantize(where, encoding, count, from,
                                               static_cast<float*>(to));
                        });
  });
}

}  // namespace lanewise::python
