// The subcommands of `lanewise`. Each returns the exit status, and throws on bad input.
#pragma once

#include <iostream>

#include "bench/runner.h"

namespace lanewise::cli {

int run_info(bool as_json);
int run_check(bool is_quick, bool as_json);

struct BenchOptions {
  std::vector<std::string> lists;
  std::vector<std::string> matmuls, denses, shapes;
  std::vector<std::string> isas;
  std::vector<std::string> formats;
  int64_t threads = 1;
  int64_t batch = 0;
  bool is_backward = false;
  int rounds = bench::Settings().rounds;
  int64_t algorithm = LW_CONV_AUTO;
  std::string cpus, filter, json_path, html_path;
  bool only_lists = false;
  bool only_plans = false;
};

// Checks all that can be checked before the timing starts, and pins this process to its CPUs.
bench::Settings make_settings(const BenchOptions& options);
void report(const BenchOptions& options, const std::string& json);
int run_bench(const BenchOptions& options);
int run_compare(const std::string& first_path, const std::string& second_path);

// Returns body(), or 2 with a message if it throws.
template <class Body>
int report_errors(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    std::cerr << "lanewise: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "lanewise: " << error.what() << '\n';
  }
  return 2;
}

}  // namespace lanewise::cli
