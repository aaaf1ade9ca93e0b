#include "adapters/ggml/weight.h"

#include <algorithm>

namespace lanewise::ggml {
namespace {

const Format* format_of(const ggml_tensor& tensor) {
  const Format* found = std::ranges::find(kFormats, tensor.type, &Format::type);
  return found == std::end(kFormats) ? nullptr : found;
}

lw_dense_desc describe(const ggml_tensor& tensor) {
  auto desc = make<lw_dense_desc>();
  desc.input_channels = tensor.ne[0];
  desc.output_channels = tensor.ne[1];
  desc.quantization.source_format = format_of(tensor)->weights;
  desc.name = tensor.name;
  return desc;
}

// A whole number of LW_LAYER_ALIGNMENT. Any name that ggml may later give the tensor fits.
size_t matrix_packed_size(const ggml_tensor& tensor) {
  lw_dense_desc desc = describe(tensor);
  const std::string longest(GGML_MAX_NAME - 1, ' ');
  desc.name = longest.c_str();
  size_t bytes = 0;
  check(lw_dense_packed_size(&desc, &bytes));
  return bytes;
}

size_t matrices(const ggml_tensor& tensor) {
  return static_cast<size_t>(tensor.ne[2] * tensor.ne[3]);
}

}  // namespace

bool is_packable(const ggml_tensor& tensor) {
  return tensor.op == GGML_OP_NONE && tensor.view_src == nullptr && format_of(tensor) != nullptr &&
         !ggml_is_empty(&tensor) && ggml_is_contiguous(&tensor);
}

size_t Weight::packed_size(const ggml_tensor& tensor) {
  return matrices(tensor) * matrix_packed_size(tensor);
}

Weight::Weight(const ggml_tensor& tensor, void* memory)
    : name_(tensor.name),
      desc_(describe(tensor)),
      matrix_bytes_(ggml_nbytes(&tensor) / matrices(tensor)),
      packed_bytes_(matrix_packed_size(tensor)),
      memory_(static_cast<std::byte*>(memory)) {
  while (layers_.size() < matrices(tensor)) layers_.emplace_back(nullptr);
}

void Weight::pack(size_t index, const std::byte* bytes) {
  lw_dense_desc desc = desc_;
  desc.name = name_.c_str();
  desc.weights = bytes;
  if (memory_ != nullptr) {
    desc.memory = memory_ + index * packed_bytes_;
    desc.memory_size = packed_bytes_;
  }
  layers_[index] = Layer(nullptr);
  layers_[index] = Layer(desc);
}

std::vector<std::byte> Weight::unpack(size_t index) const {
  std::vector<std::byte> bytes(matrix_bytes_);
  if (layers_[index].get() != nullptr)
    check(lw_dense_unpack(layers_[index].get(), bytes.data(), bytes.size()));
  return bytes;
}

void Weight::write(size_t offset, std::span<const std::byte> bytes) {
  size_t index = offset / matrix_bytes_;
  for (size_t skipped = offset % matrix_bytes_; !bytes.empty(); skipped = 0, ++index) {
    const auto part = bytes.first(std::min(bytes.size(), matrix_bytes_ - skipped));
    if (part.size() == matrix_bytes_) {
      pack(index, part.data());
    } else {
      std::vector<std::byte> whole = unpack(index);
      std::ranges::copy(part, whole.data() + skipped);
      pack(index, whole.data());
    }
    bytes = bytes.subspan(part.size());
  }
}

void Weight::read(size_t offset, std::span<std::byte> bytes) const {
  size_t index = offset / matrix_bytes_;
  for (size_t skipped = offset % matrix_bytes_; !bytes.empty(); skipped = 0, ++index) {
    const size_t count = std::min(bytes.size(), matrix_bytes_ - skipped);
    std::copy_n(unpack(index).data() + skipped, count, bytes.data());
    bytes = bytes.subspan(count);
  }
}

const Layer& Weight::matrix(int64_t index) const {
  const Layer& layer = layers_.at(static_cast<size_t>(index));
  if (layer.get() == nullptr) throw std::runtime_error("its weights were never set");
  return layer;
}

}  // namespace lanewise::ggml
