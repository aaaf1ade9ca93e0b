// lanewise-peers: `lanewise bench` with other libraries in the same rounds. They fix their
// instruction set when they load, so this program runs itself once for each tier.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "bench/files.h"
#include "bench/peers/peers.h"
#include "bench/report/results.h"
#include "bench/text.h"
#include "cli/bench_options.h"

namespace lanewise::cli {
namespace {

constexpr const char* kTierVariable = "LANEWISE_PEERS_TIER";

std::string run_child(const std::string& isa, int64_t threads, char** arguments) {
  setenv(kTierVariable, isa.c_str(), 1);
  for (const std::string& variable : bench::peer_environment(isa, threads)) {
    const std::vector<std::string> sides = bench::split(variable, '=');
    sides.size() == 2 ? setenv(sides[0].c_str(), sides[1].c_str(), 1) : unsetenv(variable.c_str());
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> output(std::tmpfile(), std::fclose);
  if (!output) throw std::runtime_error("cannot make a temporary file");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  pid_t child = 0;
  int status = posix_spawn(&child, "/proc/self/exe", &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0 || waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error("the run on " + isa + " failed");
  }
  return bench::read_file("/proc/self/fd/" + std::to_string(fileno(output.get())));
}

int run_as_parent(const BenchOptions& options, char** arguments) {
  bench::Settings settings = make_settings(options);
  if (options.isas.empty()) std::erase(settings.isas, "portable");
  if (settings.isas.empty()) throw std::runtime_error("this host has no tier that the peers have");
  std::vector<std::string> runs;
  for (const std::string& isa : settings.isas) {
    settings.only_isa = isa;
    const auto has_work = [&](const auto& shape) { return !settings.tiers_for(shape).empty(); };
    if (std::ranges::any_of(settings.shapes, has_work))
      runs.push_back(run_child(isa, settings.threads, arguments));
  }
  report(options, bench::merge_results(runs));
  return 0;
}

int run_as_child(const BenchOptions& options, const std::string& isa,
                 const std::vector<std::string>& left_out) {
  bench::Peers peers;
  bench::add_onednn(isa, peers);
  bench::add_blas_peers(isa, peers);
  bench::add_xsimd(isa, peers);
#ifdef LW_HAS_ONNXRUNTIME
  bench::add_onnxruntime(isa, options.threads, peers);
#endif
  for (const std::string& name : left_out) {
    std::erase_if(peers, [&](const auto& peer) {
      return bench::lower_case(peer->name()) == bench::lower_case(name);
    });
  }
  bench::Settings settings = make_settings(options);
  settings.only_isa = isa;
  std::cout << bench::run_benchmarks(settings, peers);
  return 0;
}

}  // namespace
}  // namespace lanewise::cli

int main(int count, char** arguments) {
  using namespace lanewise::cli;
  return report_errors([&] {
    CLI::App app("Times Lanewise beside OpenBLAS, oneDNN, MKL, ONNX Runtime and xsimd.",
                 "lanewise-peers");
    BenchOptions options;
    add_bench_options(app, options);
    std::vector<std::string> left_out;
    app.add_option("--without", left_out, "Peers to leave out")
        ->delimiter(',')
        ->allow_extra_args(false);
    CLI11_PARSE(app, count, arguments);
    const char* isa = std::getenv(kTierVariable);
    return isa == nullptr ? run_as_parent(options, arguments)
                          : run_as_child(options, isa, left_out);
  });
}
