// A ggml tensor as packed layers: one for each of its matrices.
#pragma once

#include <ggml.h>

#include <lanewise/lanewise.hpp>
#include <span>

namespace lanewise::ggml {

struct Format {
  ggml_type type;
  int32_t weights;  // LW_WEIGHTS_*
};

constexpr Format kFormats[] = {
    {GGML_TYPE_F16, LW_WEIGHTS_F16},   {GGML_TYPE_BF16, LW_WEIGHTS_BF16},
    {GGML_TYPE_Q4_0, LW_WEIGHTS_Q4_0}, {GGML_TYPE_Q4_1, LW_WEIGHTS_Q4_1},
    {GGML_TYPE_Q5_0, LW_WEIGHTS_Q5_0}, {GGML_TYPE_Q5_1, LW_WEIGHTS_Q5_1},
    {GGML_TYPE_Q8_0, LW_WEIGHTS_Q8_0}, {GGML_TYPE_Q4_K, LW_WEIGHTS_Q4_K},
    {GGML_TYPE_Q5_K, LW_WEIGHTS_Q5_K}, {GGML_TYPE_Q6_K, LW_WEIGHTS_Q6_K},
};

// Whether it is whole matrices in one of those formats, and neither a view nor a result.
bool is_packable(const ggml_tensor& tensor);

class Weight {
 public:
  static size_t packed_size(const ggml_tensor& tensor);

  // `memory` has the packed size, or is null to have it allocated.
  Weight(const ggml_tensor& tensor, void* memory);

  // Any range of the tensor's own bytes. Those that were never written are zeros.
  void write(size_t offset, std::span<const std::byte> bytes);
  void read(size_t offset, std::span<std::byte> bytes) const;

  size_t size() const { return matrix_bytes_ * layers_.size(); }
  // Throws if it has not been written.
  const Layer& matrix(int64_t index) const;

 private:
  void pack(size_t index, const std::byte* bytes);
  std::vector<std::byte> unpack(size_t index) const;

  std::string name_;
  lw_dense_desc desc_;
  size_t matrix_bytes_;
  size_t packed_bytes_;
  std::byte* memory_;
  std::vector<Layer> layers_;
};

}  // namespace lanewise::ggml
