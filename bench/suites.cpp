#include "bench/suites.h"

#include <algorithm>
#include <set>

#include "bench/shape_csv.h"
#include "bench/text.h"

namespace lanewise::bench {
namespace {

// A few seconds' tour of the operations.
std::vector<Shape> quick_suite() {
  const std::string padded_3x3 =
      ",kernel_h=3,kernel_w=3,pad_top=1,pad_left=1,pad_bottom=1,pad_right=1";
  std::vector<Shape> shapes = {
      parse_matmul("64x64x64"),
      parse_matmul("512x512x512"),
      parse_dense("512x512x512"),
      parse_dense("1x4096x4096"),
      parse_columns("height=28,width=28,in_channels=512,out_channels=128,kernel_h=1,kernel_w=1"),
      parse_columns("height=56,width=56,in_channels=64,out_channels=64" + padded_3x3),
      parse_columns("height=28,width=28,in_channels=192,out_channels=192,groups=192" + padded_3x3)};
  for (Shape& shape : shapes) shape.suite = "quick";
  return shapes;
}

Record parse_sizes(const std::string& option, const std::string& text) {
  const std::string place = option + " " + printable(text);
  const std::vector<std::string> sizes = split(lower_case(printable(text)), 'x');
  if (sizes.size() != 3) throw std::runtime_error(place + ": write MxNxK, such as 128x512x784");
  return {place, {{"m", {sizes[0], place}}, {"n", {sizes[1], place}}, {"k", {sizes[2], place}}}};
}

}  // namespace

std::vector<Shape> find_suite(const std::string& name) {
  if (name == "quick") return quick_suite();
  std::vector<Shape> found;
  std::set<std::string> names = {"quick", "all"};
  for (const auto& [operation, csv] : built_in_lists()) {
    for (const Shape& shape : read_shape_csv(csv, operation)) {
      if (name == "all" || name == operation || name == shape.suite) found.push_back(shape);
      names.insert({operation, shape.suite});
    }
  }
  if (!found.empty()) return found;
  throw std::runtime_error("\"" + printable(name) +
                           "\" is neither a file nor a suite; the suites are " +
                           join({names.begin(), names.end()}, ", "));
}

Shape parse_matmul(const std::string& text) {
  Record record = parse_sizes("--matmul", text);
  record.cells["batch"] = {"1", record.place};
  return read_shape(record);
}

Shape parse_dense(const std::string& text) { return read_shape(parse_sizes("--dense", text)); }

Shape parse_columns(const std::string& text) {
  Record record{"--shape", {}};
  for (const std::string& field : split(printable(to_utf8(text)), ',')) {
    const std::vector<std::string> sides = split(field, '=');
    const std::string column = lower_case(trimmed(sides[0]));
    if (sides.size() != 2 || !is_shape_column(column)) {
      throw std::runtime_error("--shape: \"" + field +
                               "\" is not a known column=value, such as height=56");
    }
    record.cells[column] = {trimmed(sides[1]), record.place};
  }
  return read_shape(record);
}

}  // namespace lanewise::bench
