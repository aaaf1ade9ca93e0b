// SVG charts of one operation's rows. Each tier has the class "tierN", by its place in the run.
#pragma once

#include "bench/report/results.h"

namespace lanewise::bench {

std::string throughput_chart(const Results& results, const std::string& operation);

// Empty if no peer ran this operation.
std::string ratio_chart(const Results& results, const std::string& operation);

// Of every operation that counts floating-point operations.
std::string roofline_chart(const Results& results);

}  // namespace lanewise::bench
