#include <nanobind/stl/string.h>

#include <optional>

#include "adapters/python/binding.h"

namespace lanewise::python {

void bind_diagnostics(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init())
      .def("stop", &Profile::stop)
      .def("table", &Profile::table)
      .def("write_trace",
           [](Profile& self, const nb::bytes& path) { self.write_trace(path.c_str()); })
      .def("entries", [](Profile& self) {
        nb::list rows;
        for (const lw_profile_entry& each : self.entries()) {
          rows.append(nb::make_tuple(
              each.operation, to_text(each.name), each.shape, each.isa, each.kernel, each.calls,
              static_cast<double>(each.nanoseconds) / 1e9, each.flops, each.bytes));
        }
        return rows;
      });
  using Check = std::optional<FiniteCheck>;
  struct Stoppable {
    Check check;
  };
  nb::class_<Stoppable>(module, "FiniteCheck")
      .def("__init__",
           [](Stoppable* self, const nb::bytes& folder) {
             new (self) Stoppable{Check(std::in_place, folder.c_str())};
           })
      .def("stop", [](Stoppable& self) { self.check.reset(); });
}

}  // namespace lanewise::python
