// Verifies each tier against the float64 reference, and digests the results' bits.
#include <bit>
#include <cinttypes>
#include <cmath>
#include <nlohmann/json.hpp>

#include "bench/text.h"
#include "cli/commands.h"
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "reference/tensor_problem.h"

namespace lanewise::cli {
namespace {

using namespace reference;

struct TierReport {
  Context context;
  bool has_fma;
  int passed = 0;
  std::vector<std::string> failures = {};
  uint64_t digest = 0xCBF29CE484222325;

  // FNV-1a over the values' bits, in which every NaN is the same.
  void add_to_digest(std::span<const float> values) {
    for (const float value : values) {
      const uint32_t bits = std::isnan(value) ? 0x7FC00000 : std::bit_cast<uint32_t>(value);
      for (int shift = 0; shift < 32; shift += 8)
        digest = (digest ^ (bits >> shift & 0xFF)) * 0x100000001B3;
    }
  }

  std::string digest_text() const { return bench::format("%016" PRIx64, digest); }
};

using Reports = std::vector<TierReport>;

void verify(const Problem& problem, int64_t samples, bool digests, Reports& reports) {
  const Verdict verdict(problem, samples);
  for (TierReport& report : reports) {
    const Tensor output = problem.compute(report.context);
    const std::string error = verdict.find_error(output, leeway_of(problem.plan(report.context)));
    if (error.empty()) {
      ++report.passed;
    } else {
      report.failures.push_back(problem.describe() + ": " + error);
    }
    if (digests) report.add_to_digest(output);
  }
}

// One-shot products stay out of the digest: their bits may differ between tiers.
void verify_round(int64_t size, int64_t samples, bool digests, Random& random, Reports& reports) {
  for (int family = 0; family < kFamilies; ++family) {
    const LayerCase shape = random_layer(static_cast<Family>(family), size, random);
    verify(LayerProblem(shape, random), samples, digests, reports);
  }
  for (const Family family : kIntegerFamilies) {
    const LayerCase shape = random_integer_layer(family, size, random);
    verify(QuantizedProblem(shape, random), samples, digests, reports);
  }
  for (const int32_t format : kDenseFormats) {
    const LayerCase shape = random_coded_dense(format, size, random);
    verify(QuantizedProblem(shape, random), samples, digests, reports);
  }
  for (int call = 0; call < kTensorCalls; ++call)
    verify(TensorProblem(static_cast<TensorCall>(call), size, random),
           std::min<int64_t>(samples, 200), digests, reports);
  const MatmulCase shape = random_matmul(size, random);
  verify(MatmulProblem(shape, random), samples, false, reports);
}

void compare_digests(Reports& reports) {
  for (TierReport& report : reports) {
    const TierReport& twin = *std::ranges::find(reports, report.has_fma, &TierReport::has_fma);
    if (report.digest != twin.digest)
      report.failures.push_back("the digest is not that of " + twin.context.isa());
  }
}

Reports verify_tiers(bool is_quick) {
  Reports reports;
  for (const lw_isa_info& isa : isas()) {
    if (isa.missing == nullptr)
      reports.push_back({Context(isa.name, is_quick ? 1 : 2), isa.has_fma != 0});
  }
  Random random(2026);
  const int64_t samples = is_quick ? 100 : 5000;
  for (int64_t kind = LW_ACTIVATION_RELU; kind <= LW_ACTIVATION_GELU_TANH; ++kind) {
    verify(ActivationProblem({sample_activation(kind), 211}, random), samples, true, reports);
  }
  for (int round = 0; round < 6; ++round) verify_round(1, samples, true, random, reports);
  for (int round = 0; !is_quick && round < 60; ++round)
    verify_round(1 + round % 4, samples, false, random, reports);
  compare_digests(reports);
  return reports;
}

void print_json(const Reports& reports) {
  auto tiers = nlohmann::ordered_json::array();
  for (const TierReport& report : reports) {
    tiers.push_back({{"isa", report.context.isa()},
                     {"passed", report.passed},
                     {"failed", report.failures.size()},
                     {"digest", report.digest_text()},
                     {"fma", report.has_fma},
                     {"failures", report.failures}});
  }
  std::cout << nlohmann::ordered_json{{"version", lw_version()}, {"tiers", tiers}}.dump(2) << '\n';
}

void print_text(const Reports& reports) {
  std::cout << "tier        passed  failed  digest\n";
  for (const TierReport& report : reports) {
    std::cout << bench::format("%-12s%6d%8zu  %s  %s\n", report.context.isa().c_str(),
                               report.passed, report.failures.size(), report.digest_text().c_str(),
                               report.has_fma ? "with FMA" : "without FMA");
    for (const std::string& failure : report.failures) std::cout << "  " << failure << '\n';
  }
  for (const lw_isa_info& isa : isas()) {
    if (isa.missing != nullptr)
      std::cout << bench::format("%-12sskipped: this host lacks %s\n", isa.name, isa.missing);
  }
  std::cout << "\nEvery machine running " << lw_version()
            << " has one digest with FMA, and one without.\n";
}

}  // namespace

int run_check(bool is_quick, bool as_json) {
  const Reports reports = verify_tiers(is_quick);
  as_json ? print_json(reports) : print_text(reports);
  return std::ranges::all_of(reports,
                             [](const TierReport& report) { return report.failures.empty(); })
             ? 0
             : 1;
}

}  // namespace lanewise::cli
