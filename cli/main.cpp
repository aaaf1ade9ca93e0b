#include "cli/bench_options.h"

#ifdef _WIN32
#include <windows.h>
#endif

namespace {

int run(int count, char** arguments) {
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

}  // namespace

#ifdef _WIN32
// Inside the command, all text is UTF-8.
int wmain(int count, wchar_t** wide) {
  std::vector<std::string> texts(count);
  std::vector<char*> arguments(count);
  for (int i = 0; i < count; ++i) {
    texts[i].resize(WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, nullptr, 0, nullptr, nullptr));
    arguments[i] = texts[i].data();
    WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, arguments[i], static_cast<int>(texts[i].size()),
                        nullptr, nullptr);
  }
  const UINT code_page = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  const int status = run(count, arguments.data());
  std::cout.flush();
  SetConsoleOutputCP(code_page);
  return status;
}
#else
int main(int count, char** arguments) { return run(count, arguments); }
#endif
