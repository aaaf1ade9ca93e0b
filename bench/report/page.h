// The report as one HTML page, with no script and nothing to fetch.
#pragma once

#include "bench/report/results.h"

namespace lanewise::bench {

std::string html_page(const Results& results);

}  // namespace lanewise::bench
