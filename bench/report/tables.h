// The figures as tables, for a terminal or a page.
#pragma once

#include "bench/report/results.h"

namespace lanewise::bench {

struct Table {
  struct Column {
    std::string name;
    bool is_numeric = true;
  };

  std::string note;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;

  std::string to_text() const;
};

// A line for each shape and tier.
Table detail_table(const Results& results);

// Ratios to the fastest peer for each suite. It has no rows if no peer ran.
Table summary_table(const Results& results);

// Shapes that both runs timed, on the same tier or else on each one's best. Throws if none.
Table comparison_table(const Results& first, const Results& second);

}  // namespace lanewise::bench
