// The options of `lanewise bench`. Only the main files include this, since CLI11 is slow to
// compile.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands.h"

namespace lanewise::cli {

inline std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const reference::NamedPrecision& each : reference::all_precisions())
    names.emplace_back(each.name);
  return names;
}

inline void add_bench_options(CLI::App& command, BenchOptions& options) {
  const auto add_repeatable = [&](const char* name, std::vector<std::string>& values,
                                  const char* help) {
    return command.add_option(name, values, help)->allow_extra_args(false);
  };
  command.add_option("lists", options.lists,
                     "CSV files, or suites: quick (the default), matmul, dense, conv, activation, "
                     "all, or a network such as resnet50");
  add_repeatable("--matmul", options.matmuls, "One product, as MxNxK");
  add_repeatable("--dense", options.denses, "One dense layer, as MxNxK");
  add_repeatable("--shape", options.shapes,
                 "Any one shape, as CSV columns: height=56,width=56,...");
  add_repeatable("--isa", options.isas,
                 "Tiers to time, each in a row of its own (default: all that this host has, and "
                 "those that share a kernel once)")
      ->delimiter(',');
  add_repeatable("--format", options.formats, "Number formats of the layers (default: f32)")
      ->delimiter(',')
      ->check(CLI::IsMember(format_names()));
  command.add_option("--batch", options.batch, "The batch of every convolution")
      ->check(CLI::Range(1, 1 << 16));
  command.add_flag("--backward", options.is_backward,
                   "Time the f32 convolutions' gradients: of the input, the weights and the bias");
  command.add_option("--threads", options.threads, "Threads (default: 1)")
      ->check(CLI::Range(1, int{LW_MAX_THREADS}));
  command.add_option("--cpus", options.cpus, "CPUs to run on, such as 4-7 for the big cores");
  command.add_option("--filter", options.filter,
                     "Keep shapes whose operation/suite/shape matches this regex");
  command
      .add_option_function<std::string>(
          "--algorithm",
          [&](const std::string& name) {
            options.algorithm = name == "direct" ? LW_CONV_DIRECT : LW_CONV_AUTO;
          },
          "For convolutions")
      ->check(CLI::IsMember({"auto", "direct"}));
  command
      .add_option("--rounds", options.rounds,
                  "Rounds to take the median of. Up to as many again replace disturbed ones")
      ->check(CLI::Range(3, 1000))
      ->capture_default_str();
  command.add_option("--json", options.json_path,
                     "Write Google Benchmark JSON here; - prints it in place of the table");
  command.add_option("--html", options.html_path, "Write a page with charts here");
}

}  // namespace lanewise::cli
