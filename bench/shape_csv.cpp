#include "bench/shape_csv.h"

#include <algorithm>

#include "bench/text.h"

namespace lanewise::bench {
namespace {

struct Line {
  size_t number = 1;
  std::vector<std::string> cells = {""};
  bool has_open_quote = false;
};

// RFC 4180, with any line ending.
std::vector<Line> split_lines(std::string_view text, char separator) {
  std::vector<Line> lines(1);
  size_t number = 1;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    if (c == '\r' && next == '\n') continue;
    const bool ends_line = c == '\n' || c == '\r';
    if (ends_line) ++number;
    Line& line = lines.back();
    if (c == '"' && line.has_open_quote && next == '"') {
      line.cells.back() += text[++i];
    } else if (c == '"' && (line.has_open_quote || trimmed(line.cells.back()).empty())) {
      line.has_open_quote = !line.has_open_quote;
    } else if (line.has_open_quote || (c != separator && !ends_line)) {
      line.cells.back() += c;
    } else if (ends_line) {
      lines.push_back({number});
    } else {
      line.cells.emplace_back();
    }
  }
  for (Line& line : lines) {
    for (std::string& cell : line.cells) cell = trimmed(printable(cell));
  }
  return lines;
}

std::string column_name(const std::string& cell) {
  std::string name = lower_case(cell);
  std::ranges::replace(name, ' ', '_');
  std::ranges::replace(name, '-', '_');
  return name;
}

bool is_header(const Line& line) {
  return std::ranges::count_if(line.cells, is_shape_column, column_name) >= 2;
}

// From the header on.
std::vector<Line> find_table(std::string_view text, const std::string& file_name) {
  for (const char separator : {',', ';', '\t', '|'}) {
    const std::vector<Line> lines = split_lines(text, separator);
    const auto header = std::ranges::find_if(lines, is_header);
    if (header != lines.end()) return {header, lines.end()};
  }
  throw std::runtime_error(file_name + ": no line names the columns, such as \"suite,m,n,k\"");
}

Record make_record(const Line& header, const Line& line, const std::string& file_name) {
  Record record{file_name + ", line " + std::to_string(line.number), {}};
  if (line.has_open_quote) throw std::runtime_error(record.place + ": a quote is never closed");
  for (size_t i = 0; i < std::max(header.cells.size(), line.cells.size()); ++i) {
    const std::string place = record.place + ", column " + std::to_string(i + 1);
    const std::string name = i < header.cells.size() ? column_name(header.cells[i]) : "";
    if (i >= header.cells.size() && !line.cells[i].empty()) {
      throw std::runtime_error(place + ": \"" + line.cells[i] + "\" is beyond the header");
    }
    if (!is_shape_column(name)) continue;
    if (!record.cells
             .try_emplace(name, Record::Cell{i < line.cells.size() ? line.cells[i] : "", place})
             .second) {
      throw std::runtime_error(formatted("{}, line {}, column {}: {} is named twice", file_name,
                                         header.number, i + 1, name));
    }
  }
  return record;
}

}  // namespace

std::vector<Shape> read_shape_csv(std::string_view bytes, const std::string& file_name,
                                  std::vector<std::string>* ignored_columns) {
  const std::vector<Line> table = find_table(to_utf8(bytes), file_name);
  const Line& header = table.front();
  for (const std::string& cell : header.cells) {
    if (ignored_columns != nullptr && !cell.empty() && !is_shape_column(column_name(cell))) {
      ignored_columns->push_back(cell);
    }
  }
  std::vector<Shape> shapes;
  for (const Line& line : table) {
    const bool is_blank = std::ranges::all_of(line.cells, &std::string::empty);
    if (is_blank || line.cells == header.cells) continue;
    if (lower_case(line.cells[0]) == "total") {
      throw std::runtime_error(formatted("{}, line {}: a row of totals is not a shape; remove it",
                                         file_name, line.number));
    }
    shapes.push_back(read_shape(make_record(header, line, file_name)));
  }
  if (shapes.empty())
    throw std::runtime_error(file_name + ": there are no shapes below the header");
  return shapes;
}

}  // namespace lanewise::bench
