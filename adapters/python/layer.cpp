// The base of the layer classes. Python has checked a description's types and shapes by the time it
// arrives here as a dictionary; a call is checked here, where that is quick.
#include <algorithm>
#include <memory>
#include <optional>

#include "adapters/python/descriptors.h"

namespace lanewise::python {
namespace {

// A call of one layer, or of a chain. `info` has the first's input, the last's output and their
// rank.
struct Invocation {
  nb::object call(nb::handle x, nb::handle residual, nb::handle out, nb::handle context) const {
    const lw_context* const where = context_of(context);
    auto run = make<lw_run_desc>();
    Array input("x", x);
    Py_ssize_t sizes[kMaxRank];
    const Sizes shape = read_input(input, where, run, sizes);

    std::optional<Array> addend;
    if (!residual.is_none()) {
      addend.emplace("residual", residual).require_type(info.output.type);
      addend->require_shape(shape);
      run.residual_stride = readable_stride(*addend);
      run.residual = addend->data();
    }
    std::optional<Array> given;
    if (!out.is_none()) {
      given = Array::destination("out", out, shape, info.output.type);
      const std::optional stride = pixel_stride(*given);
      const bool accumulates = run.residual == given->data() && stride == run.residual_stride;
      if (!given->may_overlap(input) && (!addend || accumulates || !given->may_overlap(*addend)))
        run.output_stride = stride.value_or(0);
    }
    const bool is_direct = given && run.output_stride != 0;
    const Array result = is_direct ? *given : Array(shape, info.output.type);
    run.output = result.data();
    call_unlocked([&] {
      return count() == 1 ? lw_layer_run(where, layers[0], &run)
                          : lw_chain_run(where, layers.data(), count(), &run);
    });
    if (given && !is_direct) given->assign(result);
    return given ? nb::borrow(out) : result.object();
  }

  // Returns the output's shape, in `sizes`.
  Sizes read_input(Array& input, const lw_context* context, lw_run_desc& run,
                   Py_ssize_t* sizes) const {
    input.require_type(info.input.type);
    const int rank = input.rank();
    require_image(input, info.rank, info.input_channels);
    run.input_stride = readable_stride(input);
    run.input = input.data();
    std::ranges::copy(input.shape(), sizes);
    sizes[rank - 1] = info.output_channels;
    run.batch = 1;
    for (int axis = 0; axis < rank - 1 - info.rank; ++axis) run.batch *= sizes[axis];
    if (info.rank > 0) {
      std::copy_n(sizes + 1, info.rank, run.input_size);
      auto plan = make<lw_plan>();
      check(count() == 1 ? lw_layer_plan(context, layers[0], &run, &plan)
                         : lw_chain_plan(context, layers.data(), count(), &run, &plan));
      std::copy_n(plan.output_size, info.rank, sizes + 1);
    }
    return {sizes, static_cast<size_t>(rank)};
  }

  int64_t count() const { return std::ssize(layers); }

  std::span<const lw_layer* const> layers;
  const lw_layer_info& info;
};

class BoundLayer {
 public:
  template <class Create>
  static BoundLayer create(Create create) {
    lw_layer* layer = nullptr;
    call_unlocked([&] { return create(&layer); });
    return BoundLayer(std::make_shared<Layer>(layer));
  }

  const lw_layer* get() const { return layer_->get(); }
  const lw_layer_info& info() const { return info_; }

  nb::object call(nb::handle x, nb::handle residual, nb::handle out, nb::handle context) const {
    const lw_layer* const layer = get();
    return Invocation{{&layer, 1}, info_}.call(x, residual, out, context);
  }

 private:
  explicit BoundLayer(std::shared_ptr<Layer> layer)
      : layer_(std::move(layer)), info_(layer_->info()) {}

  std::shared_ptr<Layer> layer_;
  lw_layer_info info_;
};

class BoundChain {
 public:
  explicit BoundChain(const nb::tuple& layers) {
    for (const nb::handle layer : layers) {
      handles_.push_back(owners_.emplace_back(nb::cast<const BoundLayer&>(layer)).get());
      info_.rank = std::max(info_.rank, owners_.back().info().rank);
    }
    if (owners_.empty()) throw nb::value_error("a chain needs at least one layer");
    info_.input = owners_.front().info().input;
    info_.input_channels = owners_.front().info().input_channels;
    info_.output = owners_.back().info().output;
    info_.output_channels = owners_.back().info().output_channels;
  }

  nb::object call(nb::handle x, nb::handle residual, nb::handle out, nb::handle context) const {
    return Invocation{handles_, info_}.call(x, residual, out, context);
  }

 private:
  std::vector<BoundLayer> owners_;
  std::vector<const lw_layer*> handles_;
  lw_layer_info info_ = {};
};

template <class Desc>
BoundLayer create_from(lw_status (*create)(const Desc*, lw_layer**), const Desc& desc) {
  return BoundLayer::create([&](lw_layer** layer) { return create(&desc, layer); });
}

nb::object saved_bytes(const BoundLayer& layer) {
  const size_t size = layer.info().saved_size;
  nb::object bytes = nb::steal(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!bytes.is_valid()) throw nb::python_error();
  char* memory = PyBytes_AsString(bytes.ptr());
  call_unlocked([&] { return lw_layer_save_to_memory(layer.get(), memory, size); });
  return bytes;
}

nb::tuple to_triple(const lw_encoding& encoding) {
  return nb::make_tuple(encoding.type, encoding.zero_point, encoding.scale);
}

}  // namespace

void bind_layer(nb::module_& module) {
  using Self = const BoundLayer&;
  nb::class_<BoundLayer>(module, "Layer")
      .def(nb::init<const BoundLayer&>())
      .def("__call__", &BoundLayer::call, nb::arg("x"), nb::kw_only(),
           nb::arg("residual") = nb::none(), nb::arg("out") = nb::none(),
           nb::arg("context") = nb::none(),
           R"(Computes activation(sum * scale + bias + residual) on a channels-last x.

residual and out have the result's shape and dtype, and may be the same array.)")
      .def("to_bytes", saved_bytes, "The bytes of a saved layer, which from_bytes reads.")
      .def("_save",
           [](Self self, const nb::bytes& path) {
             call_unlocked([&, name = path.c_str()] { return lw_layer_save(self.get(), name); });
           })
      .def_prop_ro("_operation", [](Self self) { return self.info().operation; })
      .def_prop_ro("_encodings",
                   [](Self self) {
                     return nb::make_tuple(to_triple(self.info().input),
                                           to_triple(self.info().output));
                   })
      .def_prop_ro(
          "name", [](Self self) { return to_text(self.info().name); }, "Empty if it has none.")
      .def_prop_ro(
          "weight_format", [](Self self) { return self.info().weight_format; }, "Empty for a pool.")
      .def_prop_ro("input_channels", [](Self self) { return self.info().input_channels; })
      .def_prop_ro("output_channels", [](Self self) { return self.info().output_channels; });

  nb::class_<BoundChain>(module, "Chain")
      .def(nb::init<const nb::tuple&>())
      .def("__call__", &BoundChain::call, nb::arg("x"), nb::kw_only(),
           nb::arg("residual") = nb::none(), nb::arg("out") = nb::none(),
           nb::arg("context") = nb::none(),
           "Takes x through every layer. The residual is the last one's.");

  module.def("create_dense", [](const nb::dict& fields) {
    return create_from(lw_dense_create, read_dense(fields));
  });
  module.def("create_conv",
             [](const nb::dict& fields) { return create_from(lw_conv_create, read_conv(fields)); });
  module.def("create_pool",
             [](const nb::dict& fields) { return create_from(lw_pool_create, read_pool(fields)); });
  module.def("load_file", [](const nb::bytes& path, uint64_t flags) {
    return BoundLayer::create([flags, name = path.c_str()](lw_layer** layer) {
      return lw_layer_load(name, flags, layer);
    });
  });
  module.def("load_bytes", [](const nb::bytes& saved) {
    return BoundLayer::create([data = saved.c_str(), size = saved.size()](lw_layer** layer) {
      return lw_layer_load_from_memory(data, size, 0, layer);
    });
  });
}

}  // namespace lanewise::python
