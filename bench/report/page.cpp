#include "bench/report/page.h"

#include "bench/report/charts.h"
#include "bench/report/markup.h"
#include "bench/report/tables.h"
#include "bench/text.h"

namespace lanewise::bench {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Lanewise benchmark</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; }
h2 { margin: 1.8em 0 .3em; }
p { opacity: .8; margin: .3em 0; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 2px 8px; text-align: left; white-space: nowrap; border-bottom: 1px solid #8883; }
.number { text-align: right; }
svg text { font-size: 12px; fill: currentColor; }
svg .value { font-size: 10px; }
rect, circle { fill: currentColor; }
circle { opacity: .7; }
line { stroke: currentColor; }
.grid { stroke: #8883; }
.roof { stroke-width: 2; }
.warning { opacity: 1; white-space: pre-wrap; border-left: 4px solid #d55e00; padding-left: .8em; }
.untrusted { opacity: .3; }
.legend b { margin-right: 1.2em; }
)";

// Okabe and Ito's colours, which stay apart under colour blindness.
constexpr const char* kColours[] = {"#e69f00", "#009e73", "#0072b2",
                                    "#d55e00", "#cc79a7", "#56b4e9"};

std::string to_html(const Table& table) {
  const auto cell = [&](const char* tag, size_t column, const std::string& text) {
    return element(tag, text, table.columns[column].is_numeric ? R"( class="number")" : "");
  };
  std::string html = element("p", table.note) + R"(<div class="scroll"><table><tr>)";
  for (size_t i = 0; i < table.columns.size(); ++i) html += cell("th", i, table.columns[i].name);
  for (const auto& row : table.rows) {
    html += "</tr>\n<tr>";
    for (size_t i = 0; i < row.size(); ++i) html += cell("td", i, row[i]);
  }
  return html + "</tr></table></div>\n";
}

}  // namespace

std::string html_page(const Results& results) {
  std::string html = kHead;
  std::string legend = R"(<div class="legend">)";
  const std::vector<std::string> isas = results.distinct(&Row::isa);
  for (size_t i = 0; i < isas.size(); ++i) {
    html += formatted(".tier{} {{ color: {}; }}\n", i, kColours[i % std::size(kColours)]);
    legend += element("b", "■ " + isas[i], formatted(R"( class="tier{}")", i));
  }
  legend += "</div>";
  html += "</style>\n" + element("h1", "Lanewise benchmark") + element("p", results.headline()) +
          element("p", results.date);
  if (const std::string warning = results.warning(); !warning.empty())
    html += element("p", warning + "\nThe charts show them pale.", R"( class="warning")");

  const auto add_chart = [&](const std::string& title, const char* note, const std::string& chart) {
    if (!chart.empty()) html += element("h2", title) + element("p", note) + legend + chart;
  };
  if (const Table summary = summary_table(results); !summary.rows.empty()) {
    html += element("h2", "Summary") + to_html(summary);
  }
  add_chart("Roofline",
            "Lines are each tier's measured peak, and the bandwidth for the largest shape. Shapes "
            "that fit a cache, and Winograd's, can lie above them.",
            roofline_chart(results));
  for (const std::string& operation : results.distinct(&Row::operation)) {
    add_chart("Throughput: " + operation,
              operation == "activation" ? "Billions of elements a second." : "GFLOP/s.",
              throughput_chart(results, operation));
    add_chart("Against the fastest peer: " + operation, "To the right of 1x, Lanewise is faster.",
              ratio_chart(results, operation));
  }
  return html + element("h2", "All figures") + to_html(detail_table(results)) + "</html>\n";
}

}  // namespace lanewise::bench
