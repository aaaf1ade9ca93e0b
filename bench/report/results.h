// A run's figures, read back from its JSON. Every report is made from these.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/trust.h"

namespace lanewise::bench {

// Each doubt's counter in the JSON, its mark in a table, and what that means.
struct DoubtName {
  Doubt doubt;
  const char *counter, *mark, *meaning;
};
inline constexpr DoubtName kDoubtNames[] = {
    {Doubt::kLostCpu, "doubt busy", "busy", "other work kept taking the CPU"},
    {Doubt::kSlowProbe, "doubt slowed", "slowed", "a probe ran far below its own best"},
    {Doubt::kImpossible, "doubt impossible", "impossible",
     "the kernel cannot reach this share of the roofline"},
    {Doubt::kUnsteady, "doubt unsteady", "unsteady", "the rounds disagree widely"}};

// One shape on one tier, or on several that share its kernel. Each figure is the median over the
// rounds.
struct Row {
  std::string operation, suite, shape, kernel;
  std::vector<std::string> tiers;  // The last is the one that ran.
  std::string isa;                 // Those as one label, such as "avx512=avx512vnni".
  std::set<Doubt> doubts;          // Why its figures cannot be trusted.
  double seconds = 0;
  double spread = 0;
  double count = 1;
  double flops = 0;                      // In one call,
  double bytes = 0;                      // as are these.
  double peak = 0;                       // Operations a second,
  double bandwidth = 0;                  // and bytes a second.
  double roofline = 0;                   // The time that those two allow, over the time taken.
  std::map<std::string, double> versus;  // A peer's time over ours.
  std::set<std::string> wrong;           // The peers whose sums were wrong.
  double over_f32 = 0;                   // Our time in f32 over this; 0 if this is f32.
  double speedup = 0;                    // Over one thread; 0 in a run with one.
  double peak_speedup = 0;

  double gflops() const { return flops / seconds / 1e9; }
  bool is_memory_bound() const { return bytes / bandwidth > flops / peak; }
  std::optional<double> versus_fastest() const;
};

struct Results {
  std::string version, cpu, threads, date;
  std::map<std::string, std::string> peers;  // Their versions.
  std::vector<Row> rows;

  // The values of a field, in the order of their first appearance.
  std::vector<std::string> distinct(std::string Row::*field) const;
  std::string headline() const;
  // Empty if every row can be trusted.
  std::string warning() const;
};

// Throws, naming `source`, if `json` is not the output of `lanewise bench`.
Results parse_results(const std::string& json, const std::string& source);

// Joins the JSON of several runs on one machine.
std::string merge_results(const std::vector<std::string>& runs);

}  // namespace lanewise::bench
