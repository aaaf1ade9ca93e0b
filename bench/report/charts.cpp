#include "bench/report/charts.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "bench/probes.h"
#include "bench/report/markup.h"
#include "bench/text.h"

namespace lanewise::bench {
namespace {

constexpr double kWidth = 960;

// Maps values to pixels, and says where its grid lines go.
struct Scale {
  double low, high, start, end;
  bool is_logarithmic;
  std::vector<double> ticks = {};

  double at(double value) const {
    const double part = is_logarithmic ? std::log(value / low) / std::log(high / low)
                                       : (value - low) / (high - low);
    return start + part * (end - start);
  }
};

Scale linear_scale(double high, double start, double end) {
  const double decade = std::pow(10, std::floor(std::log10(high / 4)));
  const double step = decade * (high > 20 * decade ? 5 : high > 8 * decade ? 2 : 1);
  const int steps = static_cast<int>(std::ceil(high / step));
  Scale scale{0, steps * step, start, end, false};
  for (int i = 0; i <= steps; ++i) scale.ticks.push_back(i * step);
  return scale;
}

Scale doubling_scale(double low, double high, double start, double end) {
  const int first = static_cast<int>(std::ceil(std::log2(low))) - 1;
  const int last = static_cast<int>(std::floor(std::log2(high))) + 1;
  Scale scale{std::exp2(first), std::exp2(last), start, end, true};
  for (int i = first; i <= last; ++i) scale.ticks.push_back(std::exp2(i));
  return scale;
}

std::string label(double x, double y, const char* anchor, const std::string& text) {
  return element("text", text,
                 formatted(R"( x="{:.1f}" y="{:.1f}" text-anchor="{}")", x, y, anchor));
}

std::string line(double x1, double y1, double x2, double y2, const std::string& style) {
  return formatted(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", style,
                   x1, y1, x2, y2);
}

std::string svg(double height, const std::string& title, const std::string& body) {
  return formatted(R"(<svg viewBox="0 0 {:.0f} {:.0f}" role="img" aria-label="{}">)", kWidth,
                   height, escaped(title)) +
         body + "</svg>\n";
}

std::string tier_class(const Results& results, const std::string& isa) {
  const std::vector<std::string> isas = results.distinct(&Row::isa);
  return "tier" + std::to_string(std::ranges::find(isas, isa) - isas.begin());
}

std::string classes_of(const Results& results, const Row& row) {
  return tier_class(results, row.isa) + (row.doubts.empty() ? "" : " untrusted");
}

std::string tooltip(const Row& row, double value, const char* unit) {
  return element("title",
                 formatted("{} {} on {} ({}): {:.3g}{}{}", row.operation, row.shape, row.isa,
                           row.kernel, value, unit, row.doubts.empty() ? "" : ", untrusted"));
}

// A group of bars for each shape, which start from 0, or from 1 if they are ratios.
std::string bar_chart(const Results& results, const std::string& operation, bool shows_ratios) {
  std::vector<std::pair<std::string, std::vector<const Row*>>> groups;
  const auto value_of = [&](const Row* row) {
    return shows_ratios ? *row->versus_fastest() : row->gflops();
  };
  double low = 1;
  double high = shows_ratios ? 1 : 0;
  for (const Row& row : results.rows) {
    if (row.operation != operation || (shows_ratios && row.versus.empty())) continue;
    const std::string name = row.suite + "  " + row.shape;
    auto group = std::ranges::find_if(groups, [&](const auto& each) { return each.first == name; });
    (group == groups.end() ? groups.emplace_back(name, 0) : *group).second.push_back(&row);
    low = std::min(low, value_of(&row));
    high = std::max(high, value_of(&row));
  }
  if (groups.empty()) return "";

  constexpr double kLeft = 370;
  constexpr double kTop = 22;
  const Scale scale = shows_ratios ? doubling_scale(low, high, kLeft, kWidth - 50)
                                   : linear_scale(high, kLeft, kWidth - 50);
  const double base = scale.at(shows_ratios ? 1 : 0);
  const char* unit = shows_ratios ? "x" : "";
  std::string bars;
  double y = kTop;
  for (const auto& [name, rows] : groups) {
    bars += label(kLeft - 8, y + 5.5 * static_cast<double>(rows.size()) + 4, "end", name);
    for (const Row* row : rows) {
      const double x = scale.at(value_of(row));
      bars += formatted(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="10">)",
                        classes_of(results, *row), std::min(x, base), y,
                        std::max(std::abs(x - base), 1.0)) +
              tooltip(*row, value_of(row), unit) + "</rect>" +
              element("text", formatted("{:.{}f}", value_of(row), shows_ratios ? 2 : 1),
                      formatted(R"( class="value" x="{:.1f}" y="{:.1f}")", std::max(x, base) + 4,
                                y + 9));
      y += 11;
    }
    y += 8;
  }
  std::string grid;
  for (const double tick : scale.ticks) {
    grid += line(scale.at(tick), kTop - 4, scale.at(tick), y,
                 scale.at(tick) == base ? "base" : "grid") +
            label(scale.at(tick), kTop - 9, "middle", formatted("{:g}{}", tick, unit));
  }
  return svg(y, operation + (shows_ratios ? " against the fastest peer" : " throughput"),
             grid + bars);
}

}  // namespace

std::string throughput_chart(const Results& results, const std::string& operation) {
  return bar_chart(results, operation, false);
}

std::string ratio_chart(const Results& results, const std::string& operation) {
  return bar_chart(results, operation, true);
}

std::string roofline_chart(const Results& results) {
  std::vector<const Row*> rows;
  std::vector<double> intensities;
  std::vector<double> speeds;
  // By tier, and by arithmetic.
  std::map<std::pair<std::string, int32_t>, std::vector<double>> peaks;
  for (const Row& row : results.rows) {
    if (row.operation == "activation") continue;
    rows.push_back(&row);
    intensities.push_back(row.flops / row.bytes);
    speeds.insert(speeds.end(), {row.gflops(), row.peak / 1e9});
    peaks[{row.isa, arithmetic_of(row.kernel)}].push_back(row.peak / 1e9);
  }
  if (rows.empty()) return "";
  constexpr double kBottom = 430;
  const Scale x =
      doubling_scale(std::ranges::min(intensities), std::ranges::max(intensities), 70, kWidth - 30);
  const Scale y = doubling_scale(std::ranges::min(speeds), std::ranges::max(speeds), kBottom, 26);
  std::string body = label(kWidth / 2, kBottom + 38, "middle", "operations per byte") +
                     label(10, 12, "start", "GFLOP/s");
  for (const double tick : x.ticks) {
    body += line(x.at(tick), y.start, x.at(tick), y.end, "grid") +
            label(x.at(tick), kBottom + 18, "middle", formatted("{:g}", tick));
  }
  for (const double tick : y.ticks) {
    body += line(x.start, y.at(tick), x.end, y.at(tick), "grid") +
            label(x.start - 8, y.at(tick) + 4, "end", formatted("{:g}", tick));
  }
  const double bandwidth = std::ranges::max(rows, {}, &Row::bytes)->bandwidth / 1e9;
  for (auto& [kind, values] : peaks) {
    std::ranges::sort(values);
    const double peak = values[values.size() / 2];
    const double ridge = std::clamp(peak / bandwidth, x.low, x.high);
    const double foot = std::clamp(y.low / bandwidth, x.low, ridge);
    const std::string style = "roof " + tier_class(results, kind.first);
    body +=
        line(x.at(foot), y.at(std::min(peak, foot * bandwidth)), x.at(ridge), y.at(peak), style) +
        line(x.at(ridge), y.at(peak), x.end, y.at(peak), style);
  }
  for (const Row* row : rows) {
    body +=
        formatted(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="4">)", classes_of(results, *row),
                  x.at(row->flops / row->bytes), y.at(row->gflops())) +
        tooltip(*row, row->gflops(), " GFLOP/s") + "</circle>";
  }
  return svg(kBottom + 48, "Roofline", body);
}

}  // namespace lanewise::bench
