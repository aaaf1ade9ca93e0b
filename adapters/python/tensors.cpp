// The calls over strided tensors. Their Python halves have checked the arguments and the output.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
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
    Array array(name, object);
    array.require_type(LW_TYPE_F32);
    return keep(array, needs_rows);
  }

  lw_tensor read_any_type(const char* name, nb::handle object) {
    return keep({name, object}, false);
  }

  const float* floats(const char* name, nb::handle object) {
    return static_cast<const float*>(read(name, object).data);
  }

  // An output that the library could not take goes through a copy.
  enum class Output { kApart, kMayBeAnInput, kIsKept };

  template <class Desc>
  void call(lw_status (*function)(const lw_context*, const Desc*), Desc& desc, nb::handle output,
            nb::handle context, Output rule = Output::kApart) {
    const Array given("out", output);
    check_form(given);
    const auto is_harmless = [&](const Array& input) {
      return !given.may_overlap(input) ||
             (rule == Output::kMayBeAnInput && input.data() == given.data() &&
              input.type() == given.type() && input.is_contiguous() &&
              std::ranges::equal(input.shape(), given.shape()));
    };
    const bool is_direct =
        given.is_plain() && given.is_contiguous() && std::ranges::all_of(arrays_, is_harmless);
    const Array result = is_direct ? given : Array(given.shape(), given.type());
    if (!is_direct && rule == Output::kIsKept) result.assign(given);
    if constexpr (std::is_pointer_v<decltype(desc.output)>) {
      desc.output = static_cast<float*>(result.data());
    } else {
      desc.output = std::bit_cast<lw_output>(tensor_of(result));
      std::ranges::fill(desc.output.stride, 0);
    }
    call_unlocked([&, where = context_of(context)] { return function(where, &desc); });
    if (!is_direct) given.assign(result);
  }

 private:
  static void check_form(const Array& array) {
    if (array.type() < 0) array.refuse_type("float32, float16, int64, int32, int8, uint8 or bool");
    if (array.rank() > LW_MAX_RANK) array.refuse_shape("of at most 8 axes");
  }

  static lw_tensor tensor_of(const Array& array) {
    lw_tensor tensor{array.data(), array.rank(), array.type(), {}, {}};
    for (int i = 0; i < array.rank(); ++i) {
      tensor.size[i] = array.shape()[i];
      tensor.stride[i] = array.stride(i);
    }
    return tensor;
  }

  lw_tensor keep(Array array, bool needs_rows) {
    check_form(array);
    if (!array.is_plain() || !is_expressible(array, needs_rows)) array.make_contiguous();
    return tensor_of(arrays_.emplace_back(array));
  }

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
  operands.call(lw_binary, desc, output, context, Operands::Output::kMayBeAnInput);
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

using Step = std::tuple<int32_t, std::vector<int32_t>, float, nb::handle>;

void run_formula(const std::vector<std::pair<std::string, nb::handle>>& inputs,
                 const std::vector<Step>& steps, nb::handle output, nb::handle context) {
  Operands operands;
  std::vector<lw_tensor> tensors;
  std::vector<lw_step> all;
  tensors.reserve(inputs.size());
  for (const auto& [name, object] : inputs)
    tensors.push_back(operands.read_any_type(name.c_str(), object));
  for (const auto& [kind, values, constant, activation] : steps) {
    lw_step& step = all.emplace_back(lw_step{kind, {}, constant, activation_of(activation)});
    std::copy_n(values.begin(), std::min(values.size(), std::size(step.operands)), step.operands);
  }
  lw_formula_desc desc{sizeof desc, tensors.data(),  std::ssize(tensors),
                       all.data(),  std::ssize(all), {}};
  operands.call(lw_evaluate, desc, output, context, Operands::Output::kMayBeAnInput);
}

void run_reduce(int64_t kind, int64_t axis, nb::handle x, nb::handle centre, nb::handle output,
                nb::handle context) {
  Operands operands;
  lw_reduce_desc desc{sizeof desc,
                      kind,
                      axis,
                      operands.read_any_type("x", x),
                      operands.read("centre", centre, false),
                      {}};
  operands.call(lw_reduce, desc, output, context);
}

// Of the type that its encoding names.
lw_tensor read_encoded(Operands& operands, const char* name, nb::handle x, lw_encoding encoding) {
  Array(name, x).require_type(encoding.type);
  return operands.read_any_type(name, x);
}

void run_resize(int64_t kind, int32_t placement, int32_t rounding, int64_t axis, nb::handle x,
                nb::handle from, nb::handle to, nb::handle output, nb::handle context) {
  Operands operands;
  const lw_tensor input = read_encoded(operands, "x", x, encoding_of(from));
  lw_resize_desc desc{sizeof desc, kind, axis,  placement, rounding,          0,
                      0,           0,    input, {},        encoding_of(from), encoding_of(to)};
  operands.call(lw_resize, desc, output, context);
}

void run_binary_bytes(int64_t kind, nb::handle a, nb::handle b, nb::handle activation,
                      nb::handle encodings, nb::handle output, nb::handle context) {
  Operands operands;
  auto desc = make<lw_binary_bytes_desc>();
  desc.kind = kind;
  desc.activation = activation_of(activation);
  desc.a = read_encoded(operands, "a", a, desc.a_encoding = encoding_of(encodings[0]));
  desc.b = read_encoded(operands, "b", b, desc.b_encoding = encoding_of(encodings[1]));
  desc.output_encoding = encoding_of(encodings[2]);
  operands.call(lw_binary_bytes, desc, output, context, Operands::Output::kMayBeAnInput);
}

void run_lookup(nb::handle x, nb::handle entries, nb::handle output, nb::handle context) {
  Operands operands;
  const auto table = nb::cast<nb::bytes>(entries);
  lw_lookup_desc desc{sizeof desc, operands.read_any_type("x", x), {}, table.c_str()};
  if (table.size() != LW_TABLE_BYTES) throw nb::value_error("a table has 256 entries");
  operands.call(lw_lookup, desc, output, context, Operands::Output::kMayBeAnInput);
}

void move_by_index(bool scatters, int64_t axis, nb::handle x, nb::handle indices, nb::handle output,
                   nb::handle context) {
  Operands operands;
  lw_index_desc desc{sizeof desc,
                     axis,
                     operands.read_any_type("x", x),
                     operands.read_any_type("indices", indices),
                     {}};
  operands.call(scatters ? lw_scatter : lw_gather, desc, output, context,
                scatters ? Operands::Output::kIsKept : Operands::Output::kApart);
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
  define(module, "evaluate", run_formula);
  define(module, "reduce", run_reduce);
  define(module, "binary_bytes", run_binary_bytes);
  define(module, "lookup", run_lookup);
  define(module, "resize", run_resize);
  define(module, "move_by_index", move_by_index);
}

}  // namespace lanewise::python
