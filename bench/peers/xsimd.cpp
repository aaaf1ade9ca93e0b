#include "bench/peers/peers.h"
#include "bench/peers/xsimd_table.h"
#include "bench/text.h"
#include "reference/activation_problem.h"

namespace lw {
const XsimdKernels& xsimd_for(std::string_view isa);
}  // namespace lw

namespace lanewise::bench {
namespace {

class Xsimd final : public Peer {
 public:
  explicit Xsimd(const lw::XsimdKernels& kernels) : kernels_(kernels) {}

  std::string name() const override { return "xsimd"; }
  std::string version() const override {
    return formatted("{}.{}.{}", kernels_.version[0], kernels_.version[1], kernels_.version[2]);
  }

  std::vector<Contender> prepare(const reference::Problem& problem) const override {
    const auto* work = dynamic_cast<const reference::ActivationProblem*>(&problem);
    if (work == nullptr || work->shape.count % kernels_.lanes != 0) return {};
    const auto function = find(work->shape.activation.kind);
    if (function == nullptr) return {};
    return {writing_contender("xsimd", problem, [=](float* output) {
      function(work->input.data(), output, work->shape.count);
    })};
  }

 private:
  lw::XsimdKernels::Function find(int64_t kind) const {
    switch (kind) {
      case LW_ACTIVATION_SIGMOID: return kernels_.sigmoid;
      case LW_ACTIVATION_TANH: return kernels_.tanh;
      case LW_ACTIVATION_SILU: return kernels_.silu;
      case LW_ACTIVATION_GELU: return kernels_.gelu;
      case LW_ACTIVATION_GELU_TANH: return kernels_.gelu_tanh;
      default: return nullptr;
    }
  }

  const lw::XsimdKernels& kernels_;
};

}  // namespace

void add_xsimd(const std::string& isa, Peers& peers) {
  peers.push_back(std::make_unique<Xsimd>(lw::xsimd_for(isa)));
}

}  // namespace lanewise::bench
