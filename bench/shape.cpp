#include "bench/shape.h"

#include <algorithm>
#include <cmath>
#include <regex>
#include <sstream>

#include "bench/os/system.h"
#include "bench/text.h"
#include "reference/gradient_problem.h"
#include "reference/quantized_problem.h"

namespace lanewise::bench {
namespace {

using reference::ActivationCase;
using reference::LayerCase;
using reference::LayerKind;
using reference::MatmulCase;

// Takes the marks out of "3,072", "3 072,00" or "3.072". One that may be the decimal mark stays if
// it would leave a whole number, as in "1.000".
std::string without_thousands(const std::string& cell, bool has_decimal_points) {
  static const std::regex kGrouped(R"(([1-9]\d{0,2}([,.' ]|)"
                                   "\u00A0|\u2009|\u202F|\u2019"
                                   R"()(\d{2,3}\2)*\d{3})([.,]00?)?)");
  std::smatch parts;
  if (!std::regex_match(cell, parts, kGrouped)) return cell;
  const bool stands_alone = !parts[3].matched && !parts[4].matched;
  const bool may_be_decimal = parts[2] == "." || (parts[2] == "," && !has_decimal_points);
  const bool is_decimal = parts[2] == "." && has_decimal_points;
  if (stands_alone && (is_decimal || (may_be_decimal && cell.ends_with("000")))) return cell;
  std::string digits = parts[1];
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
  return digits;
}

class Reader {
 public:
  explicit Reader(const Record& record) : record_(record) {}

  bool has(const std::string& column) const { return record_.cells.contains(column); }

  std::string text(const std::string& column) const {
    return has(column) ? record_.cells.at(column).text : "";
  }

  [[noreturn]] void refuse(const std::string& column, const std::string& need) const {
    if (!has(column)) throw std::runtime_error(record_.place + ": there is no " + column);
    const std::string value = text(column).empty() ? "empty" : '"' + text(column) + '"';
    throw std::runtime_error(record_.cells.at(column).place + ": " + column + " is " + value +
                             "; it must be " + need);
  }

  // Spreadsheets may write 4096 as "4096.00", "4096,0", "4,096" or "4.096E+03".
  int64_t number(const std::string& column, int64_t least,
                 std::optional<int64_t> fallback = {}) const {
    const std::string cell = text(column);
    if (cell.empty() && fallback) return *fallback;
    static const std::regex kWhole(R"(\d+([.,]00?)?|\d([.,]\d+)?[eE]\+?\d\d?)");
    double value = -1;
    const std::string plain =
        cell.size() <= 24 ? without_thousands(cell, record_.has_decimal_points) : "";
    if (std::regex_match(plain, kWhole))
      value = std::stod(std::regex_replace(plain, std::regex(","), "."));
    if (value < static_cast<double>(least) || value >= 1e9 || value != std::floor(value)) {
      refuse(column, "a whole number from " + std::to_string(least) + " to 999999999");
    }
    return static_cast<int64_t>(value);
  }

  bool flag(const std::string& column) const {
    const std::string cell = lower_case(text(column));
    if (cell == "true" || cell == "yes") return true;
    if (cell.empty() || cell == "false" || cell == "no") return false;
    if (std::isdigit(static_cast<unsigned char>(cell[0])) == 0 || number(column, 0) > 1)
      refuse(column, "0 or 1");
    return number(column, 0) == 1;
  }

 private:
  const Record& record_;
};

LayerCase read_conv(const Reader& reader) {
  LayerCase conv{.kind = reader.flag("transposed") ? LayerKind::kTransposedConv : LayerKind::kConv,
                 .batch = reader.number("batch", 1, 1),
                 .input_channels = reader.number("in_channels", 1),
                 .output_channels = reader.number("out_channels", 1),
                 .groups = reader.number("groups", 1, 1),
                 .has_bias = true,
                 .hints_size = true};
  if (conv.input_channels % conv.groups != 0 || conv.output_channels % conv.groups != 0) {
    reader.refuse("groups", "a divisor of in_channels and out_channels");
  }
  using Names = std::array<const char*, 4>;
  for (const auto& [size, kernel, before, after] :
       {Names{"height", "kernel_h", "pad_top", "pad_bottom"},
        Names{"width", "kernel_w", "pad_left", "pad_right"}}) {
    conv.axes.push_back({reader.number(size, 1), reader.number(kernel, 1),
                         reader.number("stride", 1, 1), reader.number("dilation", 1, 1),
                         reader.number(before, 0, 0), reader.number(after, 0, 0)});
    if (!conv.has_output()) reader.refuse(size, "large enough to leave an output");
  }
  return conv;
}

ActivationCase read_activation(const Reader& reader) {
  const auto& names = reference::kActivationNames;
  const auto* found = std::ranges::find(names, lower_case(reader.text("function")));
  if (found == names.end()) reader.refuse("function", "an activation, such as sigmoid or gelu");
  return {{found - names.begin(), 0, 0}, reader.number("elements", 1)};
}

decltype(Shape::work) read_work(const Reader& reader) {
  if (reader.has("function")) return read_activation(reader);
  if (reader.has("height") || reader.has("in_channels")) return read_conv(reader);
  const int64_t m = reader.number("m", 1);
  const int64_t n = reader.number("n", 1);
  const int64_t k = reader.number("k", 1);
  if (!reader.has("batch") && !reader.has("transpose_a") && !reader.has("transpose_b")) {
    return LayerCase{.batch = m, .input_channels = k, .output_channels = n, .has_bias = true};
  }
  return MatmulCase{.m = m,
                    .n = n,
                    .k = k,
                    .transpose_a = reader.flag("transpose_a"),
                    .transpose_b = reader.flag("transpose_b"),
                    .batch = {1, reader.number("batch", 1, 1)}};
}

// Doubles, since the sizes have not been checked yet.
struct Costs {
  double flops;
  double floats;
};

double real(int64_t value) { return static_cast<double>(value); }

Costs costs_of(const ActivationCase& work) { return {real(work.count), 2 * real(work.count)}; }

Costs costs_of(const MatmulCase& work) {
  const double m = real(work.m);
  const double n = real(work.n);
  const double k = real(work.k);
  return {real(work.matrices()) * 2 * m * n * k, real(work.matrices()) * (m * k + k * n + m * n)};
}

Costs costs_of(const LayerCase& work) {
  double inputs = real(work.batch);
  double outputs = real(work.batch);
  double weights = real(work.input_channels / work.groups) * real(work.output_channels);
  for (const reference::AxisCase& axis : work.axes) {
    inputs *= real(axis.input);
    outputs *= real(work.output_size(axis));
    weights *= real(axis.kernel);
  }
  return {2 * weights * (work.is_transposed() ? inputs : outputs),
          (inputs * real(work.input_channels) + outputs * real(work.output_channels)) /
                  (work.precision.is_static() ? 4 : 1) +
              weights * work.precision.weight_bits() / 32};
}

// The share of an axis's taps that meet the image, rather than its padding.
double share_inside(const LayerCase& work, const reference::AxisCase& axis) {
  const int64_t windows = work.is_transposed() ? axis.input : work.output_size(axis);
  const int64_t size = work.is_transposed() ? work.output_size(axis) : axis.input;
  double inside = 0;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const double offset = real(tap * axis.dilation - axis.pad_begin);
    const auto windows_before = [&](int64_t place) {
      return std::clamp(std::ceil((real(place) - offset) / real(axis.stride)), 0.0, real(windows));
    };
    inside += windows_before(size) - windows_before(0);
  }
  return inside / real(windows) / real(axis.kernel);
}

}  // namespace

std::string Shape::operation() const {
  if (is_backward) return "backward";
  if (const auto* layer = std::get_if<LayerCase>(&work)) {
    const std::string name = layer->kind == LayerKind::kDense ? "dense" : "conv";
    return layer->precision.is_f32() ? name : name + "-" + layer->precision.describe();
  }
  return std::holds_alternative<MatmulCase>(work) ? "matmul" : "activation";
}

reference::Precision Shape::precision() const {
  const auto* layer = std::get_if<LayerCase>(&work);
  return layer == nullptr ? reference::Precision() : layer->precision;
}

std::optional<Shape> Shape::in(const reference::Precision& precision) const {
  Shape shape = *this;
  auto* layer = std::get_if<LayerCase>(&shape.work);
  if (layer == nullptr) return precision.is_f32() ? std::optional(shape) : std::nullopt;
  if (layer->kind != LayerKind::kDense && !precision.takes_floats() && !precision.is_static())
    return {};
  layer->precision = precision;
  return shape;
}

std::string Shape::describe() const {
  return std::visit([](const auto& each) { return each.describe(); }, work);
}

double Shape::flops() const {
  return (is_backward ? 2 : 1) *
         std::visit([](const auto& each) { return costs_of(each).flops; }, work);
}

double Shape::bytes() const {
  double floats = std::visit([](const auto& each) { return costs_of(each).floats; }, work);
  if (is_backward) {
    const auto& conv = std::get<LayerCase>(work);
    floats += real(conv.input_pixels()) * real(conv.input_channels) + real(conv.weight_count());
  }
  return floats * sizeof(float);
}

double Shape::needed_share_of_flops() const {
  double share = 1;
  if (const auto* layer = std::get_if<LayerCase>(&work)) {
    for (const reference::AxisCase& axis : layer->axes) share *= share_inside(*layer, axis);
  }
  return share;
}

double Shape::needed_share_of_bytes() const {
  // As if all the operands were thinned alike, which errs towards trust.
  double share = needed_share_of_flops();
  if (const auto* layer = std::get_if<LayerCase>(&work)) {
    for (const reference::AxisCase& axis : layer->axes)
      share *= std::min(1.0, real(axis.kernel) / real(axis.stride));
  }
  return share;
}

std::unique_ptr<reference::Problem> Shape::make_problem() const {
  reference::Random random(1);
  if (const auto* layer = std::get_if<LayerCase>(&work)) {
    if (is_backward) return std::make_unique<reference::GradientProblem>(*layer, random);
    return reference::make_problem(*layer, random);
  }
  if (const auto* matmul = std::get_if<MatmulCase>(&work)) {
    return std::make_unique<reference::MatmulProblem>(*matmul, random);
  }
  return std::make_unique<reference::ActivationProblem>(std::get<ActivationCase>(work), random);
}

bool is_shape_column(const std::string& name) {
  static constexpr std::array kColumns = {
      "suite",       "count",        "batch",  "m",          "n",        "k",
      "transpose_a", "transpose_b",  "height", "width",      "kernel_h", "kernel_w",
      "in_channels", "out_channels", "stride", "pad_top",    "pad_left", "pad_bottom",
      "pad_right",   "dilation",     "groups", "transposed", "function", "elements"};
  return std::ranges::find(kColumns, name) != kColumns.end();
}

void check_memory(const Shape& shape, const std::string& place) {
  // The operands, their packed copies, and a second output to check.
  const double needed = 4 * shape.bytes();
  if (needed > memory_bytes()) {
    throw std::runtime_error(place + ": " + shape.describe() + " needs about " +
                             formatted("{:.3g} GB of memory, and this machine has {:.3g} GB",
                                       needed / 1e9, memory_bytes() / 1e9));
  }
}

Shape read_shape(const Record& record) {
  const Reader reader(record);
  Shape shape{reader.text("suite"), reader.number("count", 1, 1), read_work(reader)};
  if (shape.suite.empty()) shape.suite = "custom";
  check_memory(shape, record.place);
  return shape;
}

}  // namespace lanewise::bench
