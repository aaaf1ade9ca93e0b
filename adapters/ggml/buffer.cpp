#include "adapters/ggml/buffer.h"

#include <algorithm>
#include <cstring>
#include <list>

#include "adapters/ggml/errors.h"
#include "adapters/ggml/memory.h"

namespace lanewise::ggml {
namespace {

struct Buffer {
  Memory memory;
  std::list<Weight> weights;  // Each is its tensor's `extra`.
};

Buffer& own(ggml_backend_buffer_t buffer) { return *static_cast<Buffer*>(buffer->context); }

const ggml_tensor& owner_of(const ggml_tensor& tensor) {
  return tensor.view_src == nullptr ? tensor : *tensor.view_src;
}

std::byte* data_of(const ggml_tensor* tensor) { return static_cast<std::byte*>(tensor->data); }

ggml_status init_tensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor) {
  if (!is_packable(*tensor)) return GGML_STATUS_SUCCESS;
  const auto add = [&] {
    tensor->extra = &own(buffer).weights.emplace_back(*tensor, tensor->data);
  };
  return attempt(tensor->name, add) ? GGML_STATUS_SUCCESS : GGML_STATUS_ALLOC_FAILED;
}

void set_tensor(ggml_backend_buffer_t, ggml_tensor* tensor, const void* data, size_t offset,
                size_t size) {
  Weight* weight = weight_behind(*tensor);
  if (weight == nullptr) return void(std::memcpy(data_of(tensor) + offset, data, size));
  insist(tensor->name, [&] {
    // llama.cpp reads in the whole of a mapped model, which would then be in memory twice.
    const ReadOnce source(data, size);
    weight->write(tensor->view_offs + offset, {static_cast<const std::byte*>(data), size});
  });
}

void get_tensor(ggml_backend_buffer_t, const ggml_tensor* tensor, void* data, size_t offset,
                size_t size) {
  const Weight* weight = weight_behind(*tensor);
  if (weight == nullptr) return void(std::memcpy(data, data_of(tensor) + offset, size));
  insist(tensor->name, [&] {
    weight->read(tensor->view_offs + offset, {static_cast<std::byte*>(data), size});
  });
}

void memset_tensor(ggml_backend_buffer_t buffer, ggml_tensor* tensor, uint8_t value, size_t offset,
                   size_t size) {
  insist(tensor->name,
         [&] { set_tensor(buffer, tensor, std::vector(size, value).data(), offset, size); });
}

void clear(ggml_backend_buffer_t buffer, uint8_t value) {
  std::memset(own(buffer).memory.get(), value, buffer->size);
  insist(kName, [&] {
    for (Weight& weight : own(buffer).weights)
      weight.write(0, std::vector(weight.size(), std::byte{value}));
  });
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
  ggml_backend_buffer_i table{};
  table.free_buffer = [](ggml_backend_buffer_t buffer) { delete &own(buffer); };
  table.get_base = [](ggml_backend_buffer_t buffer) -> void* { return own(buffer).memory.get(); };
  table.init_tensor = init_tensor;
  table.set_tensor = set_tensor;
  table.get_tensor = get_tensor;
  table.memset_tensor = memset_tensor;
  table.clear = clear;
  table.reset = [](ggml_backend_buffer_t buffer) { own(buffer).weights.clear(); };

  std::unique_ptr<Buffer> buffer(new (std::nothrow) Buffer{allocate_weights(size), {}});
  if (!buffer || !buffer->memory) return nullptr;
  return ggml_backend_buffer_init(type, table, buffer.release(), size);
}

size_t size_of(ggml_backend_buffer_type_t, const ggml_tensor* tensor) {
  size_t bytes = ggml_nbytes(tensor);
  if (is_packable(*tensor)) insist(tensor->name, [&] { bytes = Weight::packed_size(*tensor); });
  return bytes;
}

}  // namespace

// ggml's tables gain fields from release to release, so they are filled by name.
ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device) {
  ggml_backend_buffer_type type{};
  type.iface.get_name = [](ggml_backend_buffer_type_t) { return +kName; };
  type.iface.alloc_buffer = allocate;
  type.iface.get_alignment = [](ggml_backend_buffer_type_t) { return size_t{LW_LAYER_ALIGNMENT}; };
  type.iface.get_alloc_size = size_of;
  type.device = device;
  return type;
}

bool is_ours(ggml_backend_buffer_type_t type) { return type->iface.alloc_buffer == allocate; }

bool lies_in_our_buffer(const ggml_tensor& tensor) {
  ggml_backend_buffer_t buffer = owner_of(tensor).buffer;
  return buffer != nullptr && is_ours(buffer->buft);
}

Weight* weight_behind(const ggml_tensor& tensor) {
  return lies_in_our_buffer(tensor) ? static_cast<Weight*>(owner_of(tensor).extra) : nullptr;
}

}  // namespace lanewise::ggml
