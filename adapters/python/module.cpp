// lanewise._core: the module itself, with the errors and contexts that all its calls share.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <thread>

#include "adapters/python/arrays.h"

namespace lanewise::python {
namespace {

// The module keeps them for the life of the process.
PyObject* unsupported_error = nullptr;
PyObject* corrupt_error = nullptr;
PyObject* not_finite_error = nullptr;

PyObject* add_error(nb::module_& module, const char* name, PyObject* base, const char* doc) {
  const std::string full_name = std::string("lanewise.") + name;
  PyObject* type = PyErr_NewExceptionWithDoc(full_name.c_str(), doc, base, nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr(name) = nb::handle(type);
  return type;
}

void translate(const std::exception_ptr& exception, void* /*payload*/) try {
  std::rethrow_exception(exception);
} catch (const Error& error) {
  set_error(error);
}

Context make_context(const std::string& isa, int64_t threads, bool flushes_to_zero) {
  auto desc = make<lw_context_desc>();
  desc.isa = isa.c_str();
  desc.threads = threads;
  desc.flags = LW_CONTEXT_LAZY_THREADS | (flushes_to_zero ? LW_CONTEXT_FLUSH_TO_ZERO : 0);
  return Context(desc);
}

nb::list list_weight_formats() {
  nb::list rows;
  for (const lw_weight_format_info& row : weight_formats()) {
    rows.append(nb::make_tuple(row.name, row.element_type, row.kept_as, row.block_size, row.bytes,
                               row.has_scale_arrays != 0));
  }
  return rows;
}

// NumPy has no bfloat16, and refuses a DLPack tensor of it. Any other gives None.
nb::object view_bfloat16(nb::handle source) {
  nb::ndarray<nb::ro, nb::device::cpu> tensor;
  constexpr nb::dlpack::dtype kBfloat16{static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16,
                                        1};
  if (!nb::try_cast(source.attr("__dlpack__")(), tensor) || tensor.dtype() != kBfloat16)
    return nb::none();
  const std::vector<size_t> shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  return nb::ndarray<nb::numpy, const uint16_t>(
             static_cast<const uint16_t*>(tensor.data()), shape.size(), shape.data(),
             tensor.cast(nb::rv_policy::reference), tensor.stride_ptr())
      .cast();
}

void bind_context(nb::module_& module) {
  module.def("available_isas", available_isas, "The tiers that this host can run, the best last.");
  nb::class_<Context>(module, "Context", R"(Where calls run: on which tier, and on how many threads.

None takes LANEWISE_ISA or the best tier, and LANEWISE_THREADS or the CPUs that this process may use.
Threads start when a call first needs them.)")
      .def(
          "__init__",
          [](Context* self, const std::optional<std::string>& isa, std::optional<int64_t> threads,
             bool flush_to_zero) {
            if (threads == 0) throw nb::value_error("threads is 0; it must be at least 1, or None");
            new (self) Context(make_context(isa.value_or(""), threads.value_or(0), flush_to_zero));
          },
          nb::arg("isa") = nb::none(), nb::arg("threads") = nb::none(), nb::kw_only(),
          nb::arg("flush_to_zero") = false)
      .def_prop_ro("isa", &Context::isa, "The tier's name.")
      .def_prop_ro("threads", &Context::threads, "The most threads that work on one call.")
      .def("__repr__", [](const Context& self) {
        return "Context(isa='" + self.isa() + "', threads=" + std::to_string(self.threads()) + ")";
      });
}

}  // namespace

void restore_thread(PyThreadState* state) try { PyEval_RestoreThread(state); } catch (...) {
  // Python ends a daemon thread by unwinding it, which would release arrays without the GIL.
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

void set_error(const Error& error, const std::string& addition) {
  // Here the fields of `quantization` are keywords of their own.
  constexpr std::string_view kPrefix = "quantization.";
  const std::string text = error.what() + addition;
  const nb::str message = to_text(text.c_str() + (text.starts_with(kPrefix) ? kPrefix.size() : 0));
  const auto raise = [&](PyObject* type) { PyErr_SetObject(type, message.ptr()); };
  switch (error.status()) {
    case LW_UNSUPPORTED: return raise(unsupported_error);
    case LW_OUT_OF_MEMORY: return raise(PyExc_MemoryError);
    case LW_CORRUPT: return raise(corrupt_error);
    case LW_NOT_FINITE: return raise(not_finite_error);
    case LW_IO_ERROR:
      return PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.error_number(), message).ptr());
    default: return raise(PyExc_ValueError);
  }
}

const lw_context* context_of(nb::handle context) {
  if (context.is_none()) {
    // Never destroyed, since a daemon thread may be computing at exit.
    static const Context* const kDefault = new Context(make_context("", 0, false));
    return kDefault->get();
  }
  if (nb::isinstance<Context>(context)) return nb::cast<const Context&>(context).get();
  throw nb::type_error(
      ("context is a " + class_name(context) + "; it must be a lanewise.Context or None").c_str());
}

lw_activation activation_of(nb::handle triple) {
  return {nb::cast<int64_t>(triple[0]), nb::cast<float>(triple[1]), nb::cast<float>(triple[2])};
}

lw_encoding encoding_of(nb::handle triple) {
  return {nb::cast<int32_t>(triple[0]), nb::cast<int32_t>(triple[1]), nb::cast<float>(triple[2])};
}

std::string class_name(nb::handle object) { return nb::inst_name(object).c_str(); }

nb::str to_text(const char* bytes) {
  PyObject* text =
      PyUnicode_DecodeUTF8(bytes, static_cast<Py_ssize_t>(std::strlen(bytes)), "replace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

}  // namespace lanewise::python

NB_MODULE(_core, module) {
  using namespace lanewise::python;
  import_numpy();
  // Users' globals and daemon threads outlive the module, which is no leak.
  nb::set_leak_warnings(false);
  module.attr("__version__") = lw_version();
  unsupported_error = add_error(module, "UnsupportedError", PyExc_ValueError,
                                "The request makes sense, but this host or release cannot do it.");
  corrupt_error = add_error(module, "CorruptLayerError", PyExc_ValueError,
                            "A saved layer is damaged, or is not one.");
  not_finite_error = add_error(module, "NotFiniteError", PyExc_FloatingPointError,
                               "A finite check met NaN or infinity.");
  nb::register_exception_translator(translate);
  module.def("_weight_formats", list_weight_formats);
  module.def("_view_bfloat16", view_bfloat16);
  bind_context(module);
  bind_diagnostics(module);
  bind_elementwise(module);
  bind_gradients(module);
  bind_matmul(module);
  bind_layer(module);
  bind_tensors(module);
}
