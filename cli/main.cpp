#include "cli/bench_options.h"

int main(int count, char** arguments) {
  using namespace lanewise::cli;
  return report_errors([&] {
    CLI::App app("CPU tensor kernels that give the same bits on every machine.", "lanewise");
    app.set_version_flag("--version", lw_version());
    app.require_subcommand(0, 1);
    bool as_json = false;

    CLI::App* info = app.add_subcommand("info", "Show this CPU and the tier that it gets");
    info->add_flag("--json", as_json, "Print JSON");

    bool is_quick = false;
    CLI::App* check =
        app.add_subcommand("check", "Verify every tier here, and print digests to compare");
    check->add_flag("--quick", is_quick, "Verify fewer cases; the digest stays the same");
    check->add_flag("--json", as_json, "Print JSON");

    BenchOptions options;
    CLI::App* bench = app.add_subcommand("bench", "Time operations on each tier");
    add_bench_options(*bench, options);
    bench->add_flag("--list", options.only_lists, "Print the shapes without timing them");
    bench->add_flag("--plan", options.only_plans,
                    "Print how each shape would divide among --threads, without timing it");

    std::string first;
    std::string second;
    CLI::App* compare = app.add_subcommand("compare", "Compare two runs of bench --json");
    compare->add_option("first", first, "JSON of one machine or build")->required();
    compare->add_option("second", second, "JSON of the other")->required();

    CLI11_PARSE(app, count, arguments);
    if (info->parsed()) return run_info(as_json);
    if (check->parsed()) return run_check(is_quick, as_json);
    if (bench->parsed()) return run_bench(options);
    if (compare->parsed()) return run_compare(first, second);
    std::cout << app.help();
    return 0;
  });
}
