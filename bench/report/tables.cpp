#include "bench/report/tables.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bench/text.h"

namespace lanewise::bench {
namespace {

std::string duration(double seconds) {
  if (seconds < 1e-6) return formatted("{:.1f} ns", seconds * 1e9);
  if (seconds < 1e-3) return formatted("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? formatted("{:.2f} ms", seconds * 1e3) : formatted("{:.2f} s", seconds);
}

std::string times(double ratio) { return formatted("{:.2f}x", ratio); }

size_t characters(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

std::string marks_of(const std::set<Doubt>& doubts) {
  std::vector<std::string> marks;
  for (const DoubtName& each : kDoubtNames) {
    if (doubts.contains(each.doubt)) marks.emplace_back(each.mark);
  }
  return marks.empty() ? "" : "! " + join(marks, ", ");
}

// Every table ends with this column, unless it would be empty.
const Table::Column kUntrusted = {"untrusted", false};

Table without_empty_marks(Table table) {
  if (std::ranges::all_of(table.rows, [](const auto& row) { return row.back().empty(); })) {
    table.columns.pop_back();
    for (auto& row : table.rows) row.pop_back();
  }
  return table;
}

// Over the rows of one tier and operation, and of one suite unless that is null.
void add_summary(const Results& results, const std::string& isa, const std::string& operation,
                 const std::string* suite, Table& table) {
  std::vector<double> ratios;
  double own_seconds = 0;
  double peer_seconds = 0;
  const Row* worst = nullptr;
  size_t untrusted = 0;
  for (const Row& row : results.rows) {
    if (row.isa != isa || row.operation != operation || row.versus.empty()) continue;
    if (suite != nullptr && row.suite != *suite) continue;
    ratios.push_back(*row.versus_fastest());
    if (!row.doubts.empty()) ++untrusted;
    own_seconds += row.count * row.seconds;
    peer_seconds += row.count * row.seconds * ratios.back();
    if (worst == nullptr || ratios.back() < worst->versus_fastest()) worst = &row;
  }
  if (worst == nullptr) return;
  table.rows.push_back({isa, operation, suite == nullptr ? "(all)" : *suite,
                        times(geometric_mean(ratios)), times(peer_seconds / own_seconds),
                        times(*worst->versus_fastest()), worst->shape,
                        untrusted == 0 ? "" : formatted("! {} of {}", untrusted, ratios.size())});
}

bool same_work(const Row& a, const Row& b) {
  return a.operation == b.operation && a.suite == b.suite && a.shape == b.shape;
}

bool stands_for(const Row& row, const std::string& isa) {
  return std::ranges::find(row.tiers, isa) != row.tiers.end();
}

// Those that both rows stand for, as one label.
std::string common_tiers(const Row& a, const Row& b) {
  std::vector<std::string> tiers = a.tiers;
  std::erase_if(tiers, [&](const std::string& isa) { return !stands_for(b, isa); });
  return join(tiers, "=");
}

}  // namespace

std::string Table::to_text() const {
  std::vector<std::vector<std::string>> lines(1);
  for (const Column& column : columns) lines[0].push_back(column.name);
  lines.insert(lines.end(), rows.begin(), rows.end());
  for (size_t i = 0; i < columns.size(); ++i) {
    size_t width = 0;
    for (const auto& line : lines) width = std::max(width, characters(line[i]));
    for (auto& line : lines) {
      line[i].insert(columns[i].is_numeric ? 0 : line[i].size(), width - characters(line[i]), ' ');
    }
  }
  std::string text;
  for (const auto& line : lines) {
    const std::string cells = join(line, "  ");
    text += cells.substr(0, cells.find_last_not_of(' ') + 1) + "\n";
  }
  return note.empty() ? text : text + "\n" + note + "\n";
}

Table detail_table(const Results& results) {
  Table table{
      "Roofline is the share of the compute peak (cpu) or of the bandwidth for operands of this "
      "size\n"
      "(mem), whichever binds. GFLOP/s counts the direct method, so Winograd can pass 100%.\n"
      "A kernel that prefetches can pass the bandwidth by a little.",
      {{"operation", false},
       {"suite", false},
       {"shape", false},
       {"tier", false},
       {"kernel", false},
       {"time"},
       {"GFLOP/s"},
       {"spread"},
       {"roofline"}},
      {}};
  const bool has_threads = results.rows.front().speedup > 0;
  const bool has_formats =
      std::ranges::any_of(results.rows, [](const Row& row) { return row.over_f32 > 0; });
  if (has_formats) table.columns.push_back({"vs f32"});
  if (has_threads) table.columns.push_back({"speed-up (peak's)"});
  for (const auto& [peer, version] : results.peers) table.columns.push_back({"vs " + peer});
  table.columns.push_back(kUntrusted);
  if (std::ranges::any_of(results.rows, [](const Row& row) { return row.tiers.size() > 1; }))
    table.note += "\nTiers joined by = run the same kernel, so it was timed once.";
  if (!results.peers.empty()) table.note += "\nA ratio above 1 means that Lanewise is faster.";
  if (std::ranges::any_of(results.rows, [](const Row& row) { return !row.wrong.empty(); }))
    table.note += "\n\"wrong\" marks a peer whose 8-bit sums saturated.";

  for (const Row& row : results.rows) {
    auto& cells = table.rows.emplace_back(std::vector<std::string>{
        row.operation, row.suite, row.shape, row.isa, row.kernel, duration(row.seconds),
        formatted("{:.1f}", row.gflops()), formatted("{:.1f}%", 100 * row.spread),
        formatted("{:.0f}% {}", 100 * row.roofline, row.is_memory_bound() ? "mem" : "cpu")});
    if (row.operation == "activation") cells.back() = "-";
    if (has_formats) cells.push_back(row.over_f32 > 0 ? times(row.over_f32) : "-");
    if (has_threads) cells.push_back(times(row.speedup) + " (" + times(row.peak_speedup) + ")");
    for (const auto& [peer, version] : results.peers) {
      cells.push_back(row.versus.contains(peer) ? times(row.versus.at(peer)) : "-");
      if (row.wrong.contains(peer)) cells.back().insert(0, "wrong ");
    }
    cells.push_back(marks_of(row.doubts));
  }
  return without_empty_marks(table);
}

Table summary_table(const Results& results) {
  Table table{"Against the fastest peer on each shape. Total time weights each shape by its count.",
              {{"tier", false},
               {"operation", false},
               {"suite", false},
               {"geometric mean"},
               {"total time"},
               {"worst"},
               {"on", false},
               kUntrusted},
              {}};
  for (const std::string& isa : results.distinct(&Row::isa)) {
    for (const std::string& operation : results.distinct(&Row::operation)) {
      const size_t before = table.rows.size();
      for (const std::string& suite : results.distinct(&Row::suite)) {
        add_summary(results, isa, operation, &suite, table);
      }
      if (table.rows.size() > before + 1) add_summary(results, isa, operation, nullptr, table);
    }
  }
  return without_empty_marks(table);
}

Table comparison_table(const Results& first, const Results& second) {
  Table table{"",
              {{"operation", false},
               {"suite", false},
               {"shape", false},
               {"tier", false},
               {"first"},
               {"second"},
               {"speed-up"},
               {"spread"},
               kUntrusted},
              {}};
  // Two architectures share only the portable tier, so the best of each is paired too.
  const std::string first_best = first.rows.back().tiers.back();
  const std::string second_best = second.rows.back().tiers.back();
  const std::string both_best = first_best + " / " + second_best;
  std::map<std::string, std::vector<double>> ratios;
  size_t unmatched = 0;
  for (const Row& a : first.rows) {
    const size_t before = table.rows.size();
    std::set<std::string> paired;  // A list may have a shape twice.
    for (const Row& b : second.rows) {
      if (!same_work(a, b)) continue;
      std::string tiers = common_tiers(a, b);
      if (tiers.empty() && stands_for(a, first_best) && stands_for(b, second_best))
        tiers = both_best;
      if (tiers.empty() || !paired.insert(tiers).second) continue;
      ratios[tiers].push_back(a.seconds / b.seconds);
      std::set<Doubt> doubts = a.doubts;
      doubts.insert(b.doubts.begin(), b.doubts.end());
      table.rows.push_back({a.operation, a.suite, a.shape, tiers, duration(a.seconds),
                            duration(b.seconds), times(ratios[tiers].back()),
                            formatted("{:.1f}%", 100 * (a.spread + b.spread)), marks_of(doubts)});
    }
    if (table.rows.size() == before) ++unmatched;
  }
  if (table.rows.empty()) throw std::runtime_error("the two runs have no shape and tier in common");
  table.note = "A speed-up above 1 means that the second is faster. Geometric means:";
  for (const auto& [tiers, values] : ratios)
    table.note += "\n  " + tiers + ": " + times(geometric_mean(values));
  if (unmatched > 0)
    table.note += formatted("\nRows of the first that the second lacks: {}.", unmatched);
  table = without_empty_marks(table);
  if (table.columns.back().name == kUntrusted.name)
    table.note += "\nWarning: the rows marked ! cannot be trusted, since a run was disturbed.";
  return table;
}

}  // namespace lanewise::bench
