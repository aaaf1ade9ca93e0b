// The calls between 8-bit layers, on seeded sizes, strides, encodings and bytes.
#pragma once

#include <array>

#include "reference/compressed_weights.h"
#include "reference/layer_problem.h"
#include "reference/strided_tensor.h"

namespace lanewise::reference {

enum class ByteCall { kBinary, kLookup, kResize, kPool };
constexpr std::array<const char*, 4> kByteCallNames = {"bytes_binary", "bytes_lookup",
                                                       "bytes_resize", "bytes_pool"};

// The layout's own floats only measure the storage.
struct ByteTensor {
  ByteTensor() = default;
  ByteTensor(StridedTensor layout, Random& random);

  double number_of(uint8_t byte) const;
  double at(const Sizes& index) const { return number_of(bytes[layout.offset(index)]); }
  lw_tensor described(const void* data) const;

  StridedTensor layout;
  lw_encoding encoding = {};
  Octets bytes;
};

class ByteProblem final : public Problem {
 public:
  using Addresses = std::array<const uint8_t*, 2>;

  ByteProblem(ByteCall call, int64_t size, Random& random);

  std::string describe() const override;
  Tensor initial_output() const override;
  int64_t output_count() const override { return result.layout.count(); }
  double output_at(std::span<const float> output, int64_t index) const override;
  lw_plan plan(const Context& context) const override;
  void run(const Context& context, float* output, std::span<std::byte> workspace) const override;
  Expected expected(int64_t index) const override;

  // On copies of the inputs' bytes.
  void run_at(const Context& context, const Addresses& addresses, void* output,
              std::span<std::byte> workspace = {}) const;

  std::array<ByteTensor, 2> inputs;
  ByteTensor result;

 private:
  void draw_pool(int64_t size, Random& random);
  Expected exact(int64_t index) const;

  ByteCall call_;
  int64_t kind_ = 0;
  int64_t axis_ = 0;
  lw_activation activation_ = {};
  std::optional<LayerProblem> pool_;  // On the numbers that the bytes stand for.
  std::optional<Layer> layer_;
};

}  // namespace lanewise::reference
