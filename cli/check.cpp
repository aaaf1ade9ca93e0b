// Verifies each tier against the float64 reference, and digests the results' bits.
#include <bit>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "bench/text.h"
#include "cli/commands.h"
#include "reference/activation_problem.h"
#include "reference/workloads.h"

namespace lanewise::cli {
namespace {

using namespace reference;

constexpr int kDigestedRounds = 6;

// The whole digest takes these, in this order, so that it stays the same in every release.
constexpr std::string_view kFirstWorkloads =
    "dense conv pointwise few_outputs narrow_groups depthwise transposed winograd pool "
    "int8_dense int8_conv int8_pointwise int8_narrow_groups int8_depthwise int8_transposed "
    "weights_f16 weights_bf16 weights_int8 weights_q8_0 weights_q4_0 weights_nbits4 "
    "copy binary scale_shift softmax norm attention matmul";

// FNV-1a.
struct Digest {
  uint64_t state = 0xCBF29CE484222325;

  bool operator==(const Digest&) const = default;

  void add_byte(uint8_t byte) { state = (state ^ byte) * 0x100000001B3; }
  // Every NaN is the same.
  void add(std::span<const float> values) {
    for (const float value : values) {
      const uint32_t bits = std::isnan(value) ? 0x7FC00000 : std::bit_cast<uint32_t>(value);
      for (int shift = 0; shift < 32; shift += 8) add_byte(static_cast<uint8_t>(bits >> shift));
    }
  }
  std::string text() const { return bench::formatted("{:016x}", state); }
};

struct TierReport {
  Context context;
  bool has_fma;
  int passed = 0;
  std::vector<std::string> failures = {};
  Digest whole = {};
  std::map<std::string, Digest> families = {};
};

using Reports = std::vector<TierReport>;

// Calls take(report, output) for each tier.
template <class Take>
void verify(const Problem& problem, int64_t samples, Reports& reports, Take take) {
  const Verdict verdict(problem, samples);
  for (TierReport& report : reports) {
    const Tensor output = problem.compute(report.context);
    const std::string error = verdict.find_error(output, leeway_of(problem.plan(report.context)));
    if (error.empty()) {
      ++report.passed;
    } else {
      report.failures.push_back(problem.describe() + ": " + error);
    }
    take(report, output);
  }
}

int64_t samples_for(const Workload& workload, bool is_quick) {
  return is_quick ? 100 : workload.is_slow ? 200 : 5000;
}

void digest_whole(const std::vector<Workload>& workloads, bool is_quick, Reports& reports) {
  Random random(2026);
  for (int64_t kind = LW_ACTIVATION_RELU; kind <= LW_ACTIVATION_GELU_TANH; ++kind) {
    verify(ActivationProblem({sample_activation(kind), 211}, random), 211, reports,
           [](TierReport& report, const Tensor& output) { report.whole.add(output); });
  }
  for (int round = 0; round < kDigestedRounds; ++round) {
    for (const std::string& name : bench::split(kFirstWorkloads, ' ')) {
      const Workload& workload = *std::ranges::find(workloads, name, &Workload::name);
      verify(*workload.draw(1, random), samples_for(workload, is_quick), reports,
             [&](TierReport& report, const Tensor& output) {
               if (workload.has_same_bits) report.whole.add(output);
             });
    }
  }
}

// Its seed comes from its name, so that no other family can move its digest.
void digest_family(const Workload& workload, bool is_quick, Reports& reports) {
  Digest seed;
  for (const char letter : workload.name) seed.add_byte(letter);
  Random random(seed.state);
  // An activation's kind is drawn too, and each should come up.
  const int digested = workload.name.ends_with("activation") ? 60 : kDigestedRounds;
  for (int round = 0; round < digested + (is_quick ? 0 : 60); ++round) {
    const int64_t size = round < digested ? 1 : 1 + round % 4;
    verify(*workload.draw(size, random), samples_for(workload, is_quick), reports,
           [&](TierReport& report, const Tensor& output) {
             if (workload.has_same_bits && round < digested)
               report.families[workload.name].add(output);
           });
  }
}

void compare_digests(Reports& reports) {
  for (TierReport& report : reports) {
    const TierReport& twin = *std::ranges::find(reports, report.has_fma, &TierReport::has_fma);
    const std::string differs = " is not that of " + twin.context.isa();
    if (report.whole != twin.whole) report.failures.push_back("the digest" + differs);
    for (const auto& [name, digest] : report.families) {
      if (digest != twin.families.at(name))
        report.failures.push_back(bench::formatted("the digest of {}{}", name, differs));
    }
  }
}

Reports verify_tiers(bool is_quick) {
  Reports reports;
  for (const lw_isa_info& isa : isas()) {
    if (isa.missing == nullptr)
      reports.push_back({Context(isa.name, is_quick ? 1 : 2), isa.has_fma != 0});
  }
  const std::vector<Workload> workloads = all_workloads();
  digest_whole(workloads, is_quick, reports);
  for (const Workload& workload : workloads) digest_family(workload, is_quick, reports);
  compare_digests(reports);
  return reports;
}

void print_json(const Reports& reports) {
  auto tiers = nlohmann::ordered_json::array();
  for (const TierReport& report : reports) {
    nlohmann::ordered_json families;
    for (const auto& [name, digest] : report.families) families[name] = digest.text();
    tiers.push_back({{"isa", report.context.isa()},
                     {"passed", report.passed},
                     {"failed", report.failures.size()},
                     {"digest", report.whole.text()},
                     {"families", families},
                     {"fma", report.has_fma},
                     {"failures", report.failures}});
  }
  std::cout << nlohmann::ordered_json{{"version", lw_version()}, {"tiers", tiers}}.dump(2) << '\n';
}

void print_families(const Reports& reports) {
  const auto digest_of = [&](const std::string& name, bool has_fma) {
    const auto report = std::ranges::find(reports, has_fma, &TierReport::has_fma);
    return report == reports.end() ? "-" : report->families.at(name).text();
  };
  std::cout << bench::formatted("\n{:20}{:18}{}\n", "family", "with FMA", "without FMA");
  for (const auto& [name, digest] : reports.front().families)
    std::cout << bench::formatted("{:20}{:18}{}\n", name, digest_of(name, true),
                                  digest_of(name, false));
}

void print_text(const Reports& reports) {
  std::cout << "tier        passed  failed  digest\n";
  for (const TierReport& report : reports) {
    std::cout << bench::formatted("{:<12}{:6}{:8}  {}  {}\n", report.context.isa(), report.passed,
                                  report.failures.size(), report.whole.text(),
                                  report.has_fma ? "with FMA" : "without FMA");
    for (const std::string& failure : report.failures) std::cout << "  " << failure << '\n';
  }
  for (const lw_isa_info& isa : isas()) {
    if (isa.missing != nullptr)
      std::cout << bench::formatted("{:<12}skipped: this host lacks {}\n", isa.name, isa.missing);
  }
  print_families(reports);
  std::cout << "\nEvery machine running " << lw_version()
            << " has the same digests: one set with FMA, and one without.\n";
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
