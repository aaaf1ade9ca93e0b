#include "bench/report/results.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/text.h"

namespace lanewise::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& object, const char* key) {
  return printable(object.at(key).get<std::string>());
}

double positive(const Json& entry, const std::string& key) {
  const double value = entry.at(key);
  if (value > 0) return value;
  throw std::runtime_error(printable(key) + " is not positive");
}

Row read_row(const Json& entry) {
  // The suite is the user's text and may hold slashes, so the other parts count from the ends.
  const std::string name = text_of(entry, "run_name");
  const std::vector<std::string> parts = split(name.substr(0, name.rfind("/iterations:")), '/');
  if (parts.size() < 4) throw std::runtime_error("\"" + name + "\" is not one of its benchmarks");
  Row row;
  row.operation = parts.front();
  row.suite = join({parts.begin() + 1, parts.end() - 2}, "/");
  row.shape = parts[parts.size() - 2];
  row.kernel = printable(entry.value("label", ""));
  row.seconds = positive(entry, "real_time") * 1e-9;
  row.count = positive(entry, "count");
  row.flops = positive(entry, "flops");
  row.bytes = positive(entry, "bytes");
  row.peak = positive(entry, "peak");
  row.bandwidth = positive(entry, "bandwidth");
  row.roofline = positive(entry, "roofline");
  row.over_f32 = entry.value("over_f32", 0.0);
  row.speedup = entry.value("speedup", 0.0);
  row.peak_speedup = entry.value("peak_speedup", 0.0);
  for (const auto& item : entry.items()) {
    const std::string& key = item.key();
    if (key.starts_with("wrong ")) row.wrong.insert(printable(key.substr(6)));
    if (key.starts_with("versus ")) row.versus[printable(key.substr(7))] = positive(entry, key);
    if (key.starts_with("also ")) row.tiers.push_back(printable(key.substr(5)));
  }
  row.tiers.push_back(parts.back());
  row.isa = join(row.tiers, "=");
  for (const DoubtName& each : kDoubtNames) {
    if (entry.contains(each.counter)) row.doubts.insert(each.doubt);
  }
  return row;
}

Results read_results(const Json& json) {
  const Json& context = json.at("context");
  Results results{text_of(context, "lanewise"),
                  text_of(context, "cpu"),
                  text_of(context, "threads"),
                  text_of(context, "date"),
                  {},
                  {}};
  for (const auto& item : context.items()) {
    if (!item.key().starts_with("peer ")) continue;
    results.peers[printable(item.key().substr(5))] = text_of(context, item.key().c_str());
  }
  for (const Json& entry : json.at("benchmarks")) {
    const std::string statistic = entry.value("aggregate_name", "");
    if (statistic == "median") results.rows.push_back(read_row(entry));
    if (statistic == "spread" && !results.rows.empty())
      results.rows.back().spread = entry.at("real_time");
  }
  if (results.rows.empty()) throw std::runtime_error("it has no benchmarks");
  return results;
}

}  // namespace

std::optional<double> Row::versus_fastest() const {
  std::optional<double> lowest;
  for (const auto& [peer, ratio] : versus) lowest = std::min(lowest.value_or(ratio), ratio);
  return lowest;
}

std::vector<std::string> Results::distinct(std::string Row::*field) const {
  std::vector<std::string> values;
  for (const Row& row : rows) {
    if (std::ranges::find(values, row.*field) == values.end()) values.push_back(row.*field);
  }
  return values;
}

std::string Results::headline() const {
  std::string text = "Lanewise " + version + " on " + cpu + ", " + threads +
                     (threads == "1" ? " thread" : " threads");
  for (const auto& [name, release] : peers)
    text.append("; ").append(name).append(" ").append(release);
  return text;
}

std::string Results::warning() const {
  const auto count =
      std::ranges::count_if(rows, [](const Row& row) { return !row.doubts.empty(); });
  if (count == 0) return "";
  std::string text =
      formatted("Warning: the figures of {} of {} rows cannot be trusted.", count, rows.size());
  for (const DoubtName& each : kDoubtNames) {
    if (std::ranges::any_of(rows, [&](const Row& row) { return row.doubts.contains(each.doubt); }))
      text += formatted("\n  {}: {}.", each.mark, each.meaning);
  }
  return text + "\nRun them again when the host is quieter, or on an idle CPU with --cpus.";
}

Results parse_results(const std::string& json, const std::string& source) {
  try {
    return read_results(Json::parse(to_utf8(json)));
  } catch (const std::exception& error) {
    throw std::runtime_error(source +
                             " is not the JSON of lanewise bench: " + printable(error.what()));
  }
}

std::string merge_results(const std::vector<std::string>& runs) {
  Json merged = Json::parse(runs.at(0));
  for (size_t i = 1; i < runs.size(); ++i) {
    const Json run = Json::parse(runs[i]);
    merged["context"].update(run.at("context"));
    for (const Json& entry : run.at("benchmarks")) merged["benchmarks"].push_back(entry);
  }
  return merged.dump(2) + "\n";
}

}  // namespace lanewise::bench
