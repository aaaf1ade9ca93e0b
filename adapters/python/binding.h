// What the parts of the extension module share.
#pragma once

#include <nanobind/nanobind.h>

#include <lanewise/lanewise.hpp>

namespace lanewise::python {

namespace nb = nanobind;

// Runs call() without the GIL, and throws if the status that it returns is a failure.
template <class Call>
void call_unlocked(Call call) {
  lw_status status = LW_OK;
  {
    const nb::gil_scoped_release unlocked;
    status = call();
  }
  check(status);
}

// For None, the module's own, which is made on first need.
const lw_context* context_of(nb::handle context);

// From (kind, alpha, beta), and from (type, zero point, scale).
lw_activation activation_of(nb::handle triple);
lw_encoding encoding_of(nb::handle triple);

// Text that the library passes on from users, which need not be UTF-8.
nb::str to_text(const char* bytes);

void bind_matmul(nb::module_& module);
void bind_layer(nb::module_& module);

}  // namespace lanewise::python
