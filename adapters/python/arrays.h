// Arrays through NumPy's C API, which costs a fraction of what the general protocols do.
#pragma once

#include <span>
#include <string>

#include "adapters/python/binding.h"

namespace lanewise::python {

using Sizes = std::span<const Py_ssize_t>;

constexpr int kMaxRank = 64;

void import_numpy();

std::string describe(Sizes shape);
const char* type_name(int32_t type);

class Array {
 public:
  // NumPy and DLPack arrays are not copied. `name` is the argument's, for errors.
  Array(const char* name, nb::handle object);
  // Uninitialised, in C order. `type` is an LW_TYPE_*.
  Array(Sizes shape, int32_t type);

  // An argument that is written to, and so cannot be a list or the like.
  static Array destination(const char* name, nb::handle object, Sizes shape, int32_t type);

  const nb::object& object() const { return object_; }
  void* data() const;
  Sizes shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const;
  // In elements; meaningful if is_plain().
  int64_t stride(int axis) const;

  // An LW_TYPE_*, or -1.
  int32_t type() const;
  void require_type(int32_t type) const;
  void require_shape(Sizes shape) const;
  [[noreturn]] void refuse_type(const std::string& need) const;
  [[noreturn]] void refuse_shape(const std::string& need) const;

  // Aligned, in this machine's byte order, and with no axis running backwards.
  bool is_plain() const;
  bool is_contiguous() const;
  bool may_overlap(const Array& other) const;

  // Becomes a plain copy of itself in C order.
  void make_contiguous();
  void assign(const Array& values) const;

 private:
  const char* name_;
  nb::object object_;
};

}  // namespace lanewise::python
