// How evenly each shape's units would divide among threads. It is modelled from the plans, and so
// takes no more cores than one.
#pragma once

#include "bench/runner.h"

namespace lanewise::bench {

struct Shares {
  std::string table;
  std::string json;
};

// On the last of the settings' tiers.
Shares plan_shares(const Settings& settings);

}  // namespace lanewise::bench
