// What the parts of the extension module share.
#pragma once

#include <nanobind/nanobind.h>

#include <lanewise/lanewise.hpp>

namespace lanewise::python {

namespace nb = nanobind;

// Takes the GIL back, or waits for ever if Python is exiting.
void restore_thread(PyThreadState* state);

// Runs call(), which must not throw, without the GIL. Throws if its status is a failure.
template <class Call>
void call_unlocked(Call call) {
  PyThreadState* state = PyEval_SaveThread();
  const lw_status status = call();
  restore_thread(state);
  check(status);
}

// Sets the Python exception for `error`, with `addition` after its message.
void set_error(const Error& error, const std::string& addition = "");

// For None, the module's own, which is made on first need.
const lw_context* context_of(nb::handle context);

// From (kind, alpha, beta), and from (type, zero point, scale).
lw_activation activation_of(nb::handle triple);
lw_encoding encoding_of(nb::handle triple);

std::string class_name(nb::handle object);

// Text that the library passes on from users, which need not be UTF-8.
nb::str to_text(const char* bytes);

void bind_diagnostics(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_matmul(nb::module_& module);
void bind_layer(nb::module_& module);
void bind_tensors(nb::module_& module);

}  // namespace lanewise::python
