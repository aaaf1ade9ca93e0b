#include <algorithm>
#include <cstring>
#include <filesystem>
#include <regex>

#include "bench/files.h"
#include "bench/os/system.h"
#include "bench/report/page.h"
#include "bench/report/tables.h"
#include "bench/shape_csv.h"
#include "bench/shares.h"
#include "bench/suites.h"
#include "bench/text.h"
#include "cli/commands.h"

namespace lanewise::cli {
namespace {

using bench::Shape;

std::vector<Shape> read_list(const std::string& name) {
  const bool is_file = std::filesystem::exists(name) && !std::filesystem::is_directory(name);
  if (!is_file && name.find_first_of("./") == std::string::npos) return bench::find_suite(name);
  std::vector<std::string> ignored;
  std::vector<Shape> shapes = bench::read_shape_csv(bench::read_file(name), name, &ignored);
  if (!ignored.empty())
    std::cerr << name << ": ignoring the columns " << bench::join(ignored, ", ") << '\n';
  return shapes;
}

std::string full_name(const Shape& shape) {
  return bench::formatted("{}/{}/{}", shape.operation(), shape.suite, shape.describe());
}

void apply_filter(const std::string& pattern, std::vector<Shape>& shapes) {
  std::regex filter;
  try {
    filter = pattern;
  } catch (const std::regex_error& error) {
    throw std::runtime_error("--filter " + pattern +
                             " is not a regular expression: " + error.what());
  }
  std::erase_if(shapes,
                [&](const Shape& shape) { return !std::regex_search(full_name(shape), filter); });
  if (shapes.empty()) throw std::runtime_error("--filter " + pattern + " matches no shape");
}

std::vector<Shape> in_formats(const std::vector<Shape>& shapes,
                              const std::vector<std::string>& names) {
  std::vector<Shape> converted;
  for (const auto& [name, precision] : reference::all_precisions()) {
    if (std::ranges::find(names, name) == names.end()) continue;
    const size_t before = converted.size();
    for (const Shape& shape : shapes) {
      if (const std::optional<Shape> each = shape.in(precision)) converted.push_back(*each);
    }
    if (converted.size() > before) continue;
    throw std::runtime_error(
        std::string("--format ") + name + " fits none of these shapes; it is for " +
        (precision.is_static() || precision.takes_floats() ? "dense layers and convolutions"
                                                           : "dense layers"));
  }
  return converted;
}

reference::LayerCase* convolution_of(Shape& shape) {
  auto* layer = std::get_if<reference::LayerCase>(&shape.work);
  return layer == nullptr || layer->axes.empty() ? nullptr : layer;
}

void turn_backward(std::vector<Shape>& shapes) {
  for (Shape& shape : shapes)
    shape.is_backward = convolution_of(shape) != nullptr && shape.precision().is_f32();
  std::erase_if(shapes, [](const Shape& shape) { return !shape.is_backward; });
  if (shapes.empty())
    throw std::runtime_error("--backward fits none of these shapes; it is for f32 convolutions");
}

std::vector<Shape> gather_shapes(const BenchOptions& options) {
  std::vector<Shape> shapes;
  for (const std::string& list : options.lists)
    std::ranges::copy(read_list(list), std::back_inserter(shapes));
  for (const std::string& text : options.matmuls) shapes.push_back(bench::parse_matmul(text));
  for (const std::string& text : options.denses) shapes.push_back(bench::parse_dense(text));
  for (const std::string& text : options.shapes) shapes.push_back(bench::parse_columns(text));
  if (shapes.empty()) shapes = bench::find_suite("quick");
  if (!options.formats.empty()) shapes = in_formats(shapes, options.formats);
  if (options.is_backward) turn_backward(shapes);
  for (Shape& shape : shapes) {
    reference::LayerCase* conv = convolution_of(shape);
    if (conv == nullptr) continue;
    conv->algorithm = options.algorithm;
    if (options.batch > 0) conv->batch = options.batch;
  }
  if (!options.filter.empty()) apply_filter(options.filter, shapes);
  for (const Shape& shape : shapes)
    bench::check_memory(shape, options.batch > 0 ? "--batch" : shape.suite);
  return shapes;
}

void pin_to(const std::string& list) {
  std::set<int> cpus;
  for (const std::string& part : bench::split(list, ',')) {
    std::smatch range;
    if (!std::regex_match(part, range, std::regex(R"((\d{1,3})(-(\d{1,3}))?)"))) {
      throw std::runtime_error("--cpus " + list + " is not a list such as 0,4-7");
    }
    const int last = std::stoi(range[range[3].matched ? 3 : 1]);
    for (int cpu = std::stoi(range[1]); cpu <= last; ++cpu) cpus.insert(cpu);
  }
  if (!bench::pin_process(cpus))
    throw std::runtime_error("--cpus " + list + " must name only CPUs that this process may use");
}

// So that a long run cannot end with nowhere to go.
void check_writable(const std::string& path) {
  if (path.empty() || path == "-") return;
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  const bool exists = std::filesystem::exists(path);
  if (std::filesystem::is_directory(path) ||
      !bench::may_write(exists ? std::filesystem::path(path) : folder)) {
    throw std::runtime_error("cannot write " + path + ": " +
                             std::strerror(std::filesystem::is_directory(path) ? EISDIR : errno));
  }
}

}  // namespace

bench::Settings make_settings(const BenchOptions& options) {
  bench::Settings settings{gather_shapes(options), {}, options.threads, options.rounds};
  settings.merges_tiers = options.isas.empty();
  std::vector<std::string> wanted;
  for (const std::string& isa : options.isas) wanted.push_back(Context(isa, 1).isa());
  const std::string best = wanted.empty() ? Context().isa() : "";
  for (const std::string& isa : available_isas()) {
    if (wanted.empty() || std::ranges::find(wanted, isa) != wanted.end())
      settings.isas.push_back(isa);
    if (isa == best) break;
  }
  check_writable(options.json_path);
  check_writable(options.html_path);
  if (!options.cpus.empty()) pin_to(options.cpus);
  return settings;
}

void report(const BenchOptions& options, const std::string& json) {
  const bench::Results results = bench::parse_results(json, "the run");
  if (options.json_path == "-") {
    std::cout << json;
  } else {
    std::cout << results.headline() << "\n\n" << bench::detail_table(results).to_text();
    if (const bench::Table summary = bench::summary_table(results); !summary.rows.empty()) {
      std::cout << '\n' << summary.to_text();
    }
    if (!options.json_path.empty()) bench::write_file(options.json_path, json);
  }
  // Beside the table, so that it stays with the figures wherever they are sent.
  if (const std::string warning = results.warning(); !warning.empty())
    (options.json_path == "-" ? std::cerr : std::cout) << '\n' << warning << '\n';
  if (!options.html_path.empty()) bench::write_file(options.html_path, bench::html_page(results));
}

int run_bench(const BenchOptions& options) {
  const bench::Settings settings = make_settings(options);
  if (options.only_plans) {
    const bench::Shares shares = bench::plan_shares(settings);
    std::cout << (options.json_path == "-" ? shares.json : shares.table);
    if (!options.json_path.empty() && options.json_path != "-")
      bench::write_file(options.json_path, shares.json);
    return 0;
  }
  if (!options.only_lists) {
    report(options, bench::run_benchmarks(settings, {}));
    return 0;
  }
  for (const Shape& shape : settings.shapes)
    std::cout << full_name(shape) << " x" << shape.count << '\n';
  return 0;
}

int run_compare(const std::string& first_path, const std::string& second_path) {
  const bench::Results first = bench::parse_results(bench::read_file(first_path), first_path);
  const bench::Results second = bench::parse_results(bench::read_file(second_path), second_path);
  const std::string table = bench::comparison_table(first, second).to_text();
  std::cout << "first:  " << first.headline() << "\nsecond: " << second.headline() << "\n\n"
            << table;
  return 0;
}

}  // namespace lanewise::cli
