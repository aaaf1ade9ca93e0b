#include "bench/shares.h"

#include <nlohmann/json.hpp>

#include "bench/report/tables.h"
#include "bench/text.h"

namespace lanewise::bench {

Shares plan_shares(const Settings& settings) {
  auto desc = make<lw_context_desc>();
  desc.isa = settings.isas.back().c_str();
  desc.threads = settings.threads;
  desc.flags = LW_CONTEXT_LAZY_THREADS;
  const Context context(desc);
  Table table{"",
              {{"operation", false},
               {"suite", false},
               {"shape", false},
               {"kernel", false},
               {"threads"},
               {"units"},
               {"busy"}},
              {}};
  nlohmann::json plans = nlohmann::json::array();
  for (const Shape& shape : settings.shapes) {
    const lw_plan plan = shape.make_problem()->plan(context);
    // Units count as equal, so the call lasts as many rounds as the busiest thread has.
    const int64_t units = std::max<int64_t>(plan.units, 1);
    const int64_t rounds = (units + plan.threads - 1) / plan.threads;
    const double busy = static_cast<double>(units) / static_cast<double>(rounds * settings.threads);
    table.rows.push_back({shape.operation(), shape.suite, shape.describe(), plan.kernel,
                          std::to_string(plan.threads), std::to_string(units),
                          formatted("{:.0f}%", 100 * busy)});
    plans.push_back({{"suite", shape.suite},
                     {"shape", shape.describe()},
                     {"count", shape.count},
                     {"flops", shape.flops()},
                     {"threads", plan.threads},
                     {"units", units},
                     {"busy", busy}});
  }
  const nlohmann::json json{{"isa", desc.isa}, {"threads", settings.threads}, {"plans", plans}};
  return {table.to_text(),
          json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'};
}

}  // namespace lanewise::bench
