// What ggml sees: a registry with one device, and a backend that runs products on it.
//
// The device is an accelerator, so llama.cpp offers it each weight before the CPU repacks it.
#include <string_view>

#include "adapters/ggml/buffer.h"
#include "adapters/ggml/errors.h"
#include "adapters/ggml/memory.h"
#include "adapters/ggml/products.h"
#include "adapters/ggml/version.h"

namespace lanewise::ggml {
namespace {

struct Registry {
  Registry();

  std::string isa = Context().isa();
  std::string description = "Lanewise " + std::string(lw_version()) + " on " + isa;
  ggml_backend_feature features[2] = {{"ISA", isa.c_str()}, {}};
  ggml_backend_reg reg{};
  ggml_backend_device device{};
  ggml_backend_buffer_type weights = make_buffer_type(&device);
  // A backend names this twin as its device. Its buffer type is the CPU's, so results go where the
  // CPU can read them, with no copy.
  ggml_backend_device running_device{};
};

Registry& registry() {
  static Registry instance;
  return instance;
}

// ---- The backend

bool does_nothing(const ggml_tensor& node) {
  return node.op == GGML_OP_NONE || node.op == GGML_OP_RESHAPE || node.op == GGML_OP_VIEW ||
         node.op == GGML_OP_PERMUTE || node.op == GGML_OP_TRANSPOSE;
}

Products& products_of(ggml_backend_t backend) { return *static_cast<Products*>(backend->context); }

void compute_node(Products& products, const ggml_tensor& node) {
  if (!is_our_product(node)) throw std::runtime_error("the backend cannot compute it");
  const ggml_tensor& source = *node.src[0];
  if (const Weight* weight = weight_behind(source)) return products.compute(node, *weight);
  // A program without a scheduler may have put the weight in the CPU's memory after it asked.
  Weight passing(source, nullptr);
  passing.write(0, {static_cast<const std::byte*>(source.data), passing.size()});
  products.compute(node, passing);
}

ggml_status compute_graph(ggml_backend_t backend, ggml_cgraph* graph) {
  for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
    const ggml_tensor& node = *ggml_graph_node(graph, i);
    if (does_nothing(node) || (node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0 || ggml_is_empty(&node))
      continue;
    if (!attempt(node.name, [&] { compute_node(products_of(backend), node); }))
      return GGML_STATUS_FAILED;
  }
  return GGML_STATUS_SUCCESS;
}

ggml_backend_t start_backend(ggml_backend_dev_t, const char* /*parameters*/) {
  static ggml_guid guid = {0x6c, 0x61, 0x6e, 0x65, 0x77, 0x69, 0x73, 0x65,
                           0x3d, 0x91, 0x4a, 0xc7, 0xb2, 0x05, 0xe8, 0x5f};
  std::unique_ptr<ggml_backend> backend;
  const bool has_started = attempt(kName, [&] {
    backend = std::make_unique<ggml_backend>();
    backend->context = new Products;
  });
  if (!has_started) return nullptr;
  backend->guid = &guid;
  backend->device = &registry().running_device;
  backend->iface.get_name = [](ggml_backend_t) { return +kName; };
  backend->iface.graph_compute = compute_graph;
  backend->iface.free = [](ggml_backend_t own) {
    delete &products_of(own);
    delete own;
  };
  return backend.release();
}

void set_threads(ggml_backend_t backend, int threads) { products_of(backend).set_threads(threads); }

// ---- The device

// A GPU takes large batches from weights in the CPU's memory, which it could not do from ours.
bool has_gpu() {
  for (size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    const auto type = ggml_backend_dev_type(ggml_backend_dev_get(i));
    if (type != GGML_BACKEND_DEVICE_TYPE_CPU && type != GGML_BACKEND_DEVICE_TYPE_ACCEL) return true;
  }
  return false;
}

bool supports(ggml_backend_dev_t, const ggml_tensor* node) {
  if (does_nothing(*node)) return true;
  if (!is_our_product(*node)) {
    // No other backend can write there either, so ggml is about to abort without naming the cause.
    if (node->op == GGML_OP_SET_ROWS && lies_in_our_buffer(*node))
      complain(node->name,
               "the backend holds only weights. Leave out -dev Lanewise: it is used without that");
    return false;
  }
  const ggml_tensor& weight = *node->src[0];
  if (weight_behind(weight) != nullptr) return true;
  if (weight.buffer != nullptr && !is_ours(weight.buffer->buft)) return false;
  return (weight.flags & GGML_TENSOR_FLAG_INPUT) == 0 && !has_gpu();
}

void find_memory(ggml_backend_dev_t, size_t* free, size_t* total) {
  const MemorySizes sizes = system_memory();
  *free = sizes.free;
  *total = sizes.total;
}

void describe(ggml_backend_dev_t device, ggml_backend_dev_props* properties) {
  *properties = {};
  properties->name = kName;
  properties->description = registry().description.c_str();
  properties->type = GGML_BACKEND_DEVICE_TYPE_ACCEL;
  find_memory(device, &properties->memory_free, &properties->memory_total);
}

// ---- The registry

ggml_backend_feature* list_features(ggml_backend_reg_t) { return registry().features; }

void* find_function(ggml_backend_reg_t, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "ggml_backend_set_n_threads") return reinterpret_cast<void*>(set_threads);
  return wanted == "ggml_backend_get_features" ? reinterpret_cast<void*>(list_features) : nullptr;
}

Registry::Registry() {
  reg.api_version = GGML_BACKEND_API_VERSION;
  reg.iface.get_name = [](ggml_backend_reg_t) { return +kName; };
  reg.iface.get_device_count = [](ggml_backend_reg_t) { return size_t{1}; };
  reg.iface.get_device = [](ggml_backend_reg_t, size_t) { return &registry().device; };
  reg.iface.get_proc_address = find_function;

  device.reg = &reg;
  ggml_backend_device_i& table = device.iface;
  table.get_name = [](ggml_backend_dev_t) { return +kName; };
  table.get_description = [](ggml_backend_dev_t) { return registry().description.c_str(); };
  table.get_memory = find_memory;
  table.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_ACCEL; };
  table.get_props = describe;
  table.init_backend = start_backend;
  table.get_buffer_type = [](ggml_backend_dev_t) { return &registry().weights; };
  table.supports_op = supports;
  table.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) {
    return is_ours(type) || ggml_backend_buft_is_host(type);
  };

  running_device = device;
  running_device.iface.get_buffer_type = [](ggml_backend_dev_t) {
    return ggml_backend_cpu_buffer_type();
  };
}

}  // namespace
}  // namespace lanewise::ggml

// Null leaves the program as it was.
extern "C" __attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init() {
  using namespace lanewise::ggml;
  ggml_backend_reg_t reg = nullptr;
  attempt("the backend stays out", [&] {
    require_same_ggml();
    require_shared_threads();
    reg = &registry().reg;
  });
  return reg;
}
