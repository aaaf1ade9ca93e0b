#include "adapters/python/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <bit>

namespace lanewise::python {
namespace {

// By LW_TYPE_*.
constexpr std::array<int, 7> kNumpyTypes = {NPY_FLOAT32, NPY_UINT8, NPY_INT8, NPY_INT32,
                                            NPY_FLOAT16, NPY_INT64, NPY_BOOL};

PyArrayObject* raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

bool shares_memory(nb::handle object) {
  return PyArray_Check(object.ptr()) != 0 || nb::hasattr(object, "__dlpack__");
}

nb::object to_numpy(const char* name, nb::handle object) {
  if (PyArray_CheckExact(object.ptr())) return nb::borrow(object);
  if (PyArray_Check(object.ptr()) != 0 && nb::hasattr(object, "mask"))
    throw nb::type_error(
        (std::string(name) + " is a masked array; it must be plain, as filled() gives").c_str());
  if (PyArray_Check(object.ptr()) != 0) return nb::borrow(object);
  return nb::module_::import_("numpy").attr(shares_memory(object) ? "from_dlpack"
                                                                  : "asarray")(object);
}

// From the lowest byte to just past the highest.
std::pair<intptr_t, intptr_t> bounds(PyArrayObject* array) {
  auto low = reinterpret_cast<intptr_t>(PyArray_DATA(array));
  intptr_t high = low + PyArray_ITEMSIZE(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const intptr_t reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

std::string describe(Sizes shape) {
  std::string text;
  for (const Py_ssize_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

const char* type_name(int32_t type) {
  return std::array{"float32", "uint8", "int8", "int32", "float16", "int64", "bool"}.at(type);
}

Array::Array(const char* name, nb::handle object) : name_(name), object_(to_numpy(name, object)) {}

Array::Array(Sizes shape, int32_t type)
    : name_("the result"),
      object_(checked(
          PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), kNumpyTypes[type]))) {}

Array Array::destination(const char* name, nb::handle object, Sizes shape, int32_t type) {
  if (!shares_memory(object)) {
    throw nb::type_error(
        (std::string(name) + " is a " + class_name(object) + "; it must be a NumPy or DLPack array")
            .c_str());
  }
  Array array(name, object);
  array.require_type(type);
  array.require_shape(shape);
  if (PyArray_ISWRITEABLE(raw(array.object_)) == 0) {
    const char* hint = array.object_.is(object)
                           ? ""
                           : ", which through DLPack needs version 1.0 of it on both sides";
    throw nb::value_error(
        (std::string(name) + " is read-only; it must be writeable" + hint).c_str());
  }
  return array;
}

void* Array::data() const { return PyArray_DATA(raw(object_)); }

Sizes Array::shape() const {
  return {PyArray_DIMS(raw(object_)), static_cast<size_t>(PyArray_NDIM(raw(object_)))};
}

int64_t Array::size() const { return PyArray_SIZE(raw(object_)); }

int64_t Array::stride(int axis) const {
  const int64_t bytes = PyArray_STRIDE(raw(object_), axis);
  return bytes >> std::countr_zero(static_cast<size_t>(PyArray_ITEMSIZE(raw(object_))));
}

int32_t Array::type() const {
  int given = PyArray_TYPE(raw(object_));
  // Two of C's integers have the same size, and which two depends on the system.
  if (given == NPY_INT || given == NPY_LONG || given == NPY_LONGLONG)
    given = PyArray_ITEMSIZE(raw(object_)) == 8 ? int{NPY_INT64} : int{NPY_INT32};
  const auto* found = std::ranges::find(kNumpyTypes, given);
  return found == kNumpyTypes.end() ? -1 : static_cast<int32_t>(found - kNumpyTypes.begin());
}

void Array::require_type(int32_t wanted) const {
  if (type() != wanted) refuse_type(type_name(wanted));
}

void Array::require_shape(Sizes wanted) const {
  if (!std::ranges::equal(shape(), wanted)) refuse_shape(describe(wanted));
}

void Array::refuse_type(const std::string& need) const {
  const nb::object dtype =
      checked(PyObject_Str(reinterpret_cast<PyObject*>(PyArray_DESCR(raw(object_)))));
  throw nb::type_error((std::string(name_) + " has dtype " + nb::borrow<nb::str>(dtype).c_str() +
                        "; it must be " + need)
                           .c_str());
}

void Array::refuse_shape(const std::string& need) const {
  throw nb::value_error(
      (std::string(name_) + " has shape " + describe(shape()) + "; it must be " + need).c_str());
}

bool Array::is_plain() const {
  PyArrayObject* array = raw(object_);
  const std::span strides(PyArray_STRIDES(array), shape().size());
  return PyArray_ISBEHAVED_RO(array) &&
         std::ranges::all_of(strides, [](npy_intp stride) { return stride >= 0; });
}

bool Array::is_contiguous() const { return PyArray_IS_C_CONTIGUOUS(raw(object_)) != 0; }

bool Array::may_overlap(const Array& other) const {
  const auto [low, high] = bounds(raw(object_));
  const auto [other_low, other_high] = bounds(raw(other.object_));
  return low < other_high && other_low < high;
}

void Array::make_contiguous() {
  const Array copy(shape(), type());
  copy.assign(*this);
  object_ = copy.object_;
}

void Array::assign(const Array& values) const {
  if (PyArray_CopyInto(raw(object_), raw(values.object_)) < 0) throw nb::python_error();
}

}  // namespace lanewise::python
