// ONNX Runtime's MatMulNBits, as a model of one node whose weights it packs when it loads.
#include <onnxruntime_cxx_api.h>

#include <lanewise/lanewise.hpp>

#include "bench/peers/peers.h"
#include "reference/quantized_problem.h"

namespace lanewise::bench {
namespace {

using reference::QuantizedProblem;

// Protobuf's two kinds of field. The numbers below are those of onnx.proto.
std::string varint(uint64_t value) {
  const auto low = static_cast<char>(value & 0x7F);
  return value < 0x80 ? std::string(1, low) : static_cast<char>(low | 0x80) + varint(value >> 7);
}
std::string number(uint64_t field, uint64_t value) { return varint(field << 3) + varint(value); }
std::string nested(uint64_t field, std::string_view bytes) {
  return (varint(field << 3 | 2) + varint(bytes.size())).append(bytes);
}

constexpr int kFloat = 1;
constexpr int kUint8 = 2;

template <class Values>
std::string initializer(const char* name, int type, const std::vector<int64_t>& sizes,
                        const Values& values) {
  std::string tensor;
  for (const int64_t size : sizes) tensor += number(1, size);
  const std::string_view raw(reinterpret_cast<const char*>(values.data()),
                             values.size() * sizeof values[0]);
  return nested(5, tensor + number(2, type) + nested(8, name) + nested(9, raw));
}

std::string model_of(const QuantizedProblem& problem) {
  const int64_t n = problem.shape.output_channels;
  const int64_t k = problem.shape.input_channels;
  const int64_t size = problem.precision.block();
  const int64_t blocks = (k + size - 1) / size;
  std::string node = nested(2, "y") + nested(4, "MatMulNBits") + nested(7, "com.microsoft");
  for (const char* input : {"x", "weights", "scales", "", "", "bias"}) node += nested(1, input);
  const std::pair<const char*, int64_t> attributes[] = {
      {"K", k},
      {"N", n},
      {"bits", 4},
      {"block_size", size},
      {"accuracy_level", problem.precision.multiplies_bytes() ? 4 : 0}};
  for (const auto& [name, value] : attributes)
    node += nested(5, nested(1, name) + number(3, value) + number(20, 2));
  const std::string of_floats = nested(2, nested(1, number(1, kFloat)));
  const std::string graph =
      nested(1, node) + nested(2, "product") + nested(11, nested(1, "x") + of_floats) +
      nested(12, nested(1, "y") + of_floats) +
      initializer("weights", kUint8, {n, blocks, size / 2}, problem.weights.bytes) +
      initializer("scales", kFloat, {n * blocks}, problem.weights.scales) +
      initializer("bias", kFloat, {n}, problem.decoded().bias);
  return number(1, 9) + nested(7, graph) + nested(8, number(2, 17)) +
         nested(8, nested(1, "com.microsoft") + number(2, 1));
}

class OnnxRuntime final : public Peer {
 public:
  explicit OnnxRuntime(int64_t threads) : threads_(threads) {}

  std::string name() const override { return "ONNXRuntime"; }
  std::string version() const override { return Ort::GetVersionString(); }

  std::vector<Contender> prepare(const reference::Problem& any) const override {
    const auto* problem = dynamic_cast<const QuantizedProblem*>(&any);
    if (problem == nullptr || problem->precision.weights != LW_WEIGHTS_NBITS4) return {};
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(static_cast<int>(threads_));
    const std::string model = model_of(*problem);
    const auto session =
        std::make_shared<Ort::Session>(environment_, model.data(), model.size(), options);
    const auto run = [problem, session](float* output) {
      const auto tensor = [&](const void* data, int64_t columns) {
        static const auto kCpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU);
        const int64_t sizes[] = {problem->shape.batch, columns};
        return Ort::Value::CreateTensor(kCpu, static_cast<float*>(const_cast<void*>(data)),
                                        sizes[0] * columns, sizes, 2);
      };
      const Ort::Value x = tensor(problem->input.data(), problem->shape.input_channels);
      Ort::Value y = tensor(output, problem->shape.output_channels);
      const char* names[] = {"x", "y"};
      session->Run(Ort::RunOptions{nullptr}, &names[0], &x, 1, &names[1], &y, 1);
    };
    Contender way = writing_contender("MatMulNBits", any, run);
    way.leeway = 1e-3;  // It rounds the input's ties its own way.
    return {way};
  }

 private:
  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  int64_t threads_;
};

}  // namespace

// It cannot be capped, so it meets only the host's best tier.
void add_onnxruntime(const std::string& isa, int64_t threads, Peers& peers) {
  if (isa == available_isas().back()) peers.push_back(std::make_unique<OnnxRuntime>(threads));
}

}  // namespace lanewise::bench
