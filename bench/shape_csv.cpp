#include "bench/shape_csv.h"

#include <algorithm>
#include <functional>
#include <list>
#include <regex>
#include <span>

#include "bench/text.h"

namespace lanewise::bench {
namespace {

struct Line {
  size_t number = 1;
  std::vector<std::string> cells = {""};
  bool has_open_quote = false;
};

// A spreadsheet's errors, such as #N/A, #REF! and #####, start in the same way, but stand in a row.
bool is_comment(const Line& line) {
  static const std::regex kError("#(N/A|NV|#{2,}|[A-Z/0]+[!?])");
  const std::string first = trimmed(line.cells[0]);
  if (!first.starts_with('#')) return false;
  const bool is_alone =
      std::all_of(line.cells.begin() + 1, line.cells.end(), std::mem_fn(&std::string::empty));
  return is_alone || first.size() > 16 || !std::regex_match(first, kError);
}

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
    // A comment may hold a stray quote.
    if (ends_line && line.cells.size() > 1 && is_comment(line)) line.has_open_quote = false;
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
  // NumPy writes its header as a comment.
  std::string name = lower_case(trimmed(cell.substr(cell.starts_with('#') ? 1 : 0)));
  std::ranges::replace(name, ' ', '_');
  std::ranges::replace(name, '-', '_');
  return name;
}

int64_t count_columns(const Line& line) {
  return std::ranges::count_if(line.cells, is_shape_column, column_name);
}

bool holds_numbers(const Line& line) {
  return !is_comment(line) && std::ranges::any_of(line.cells, [](const std::string& cell) {
    return !cell.empty() && cell[0] >= '0' && cell[0] <= '9';
  });
}

struct Table {
  std::span<const Line> lines;  // From the header on.
  char separator;
};

// A title or a comment may name columns too, so any such line above the numbers may be the header.
void find_tables(std::span<const Line> lines, char separator, std::vector<Table>& tables) {
  const size_t earlier = tables.size();
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    if (count_columns(*line) >= 2) {
      tables.push_back({{line, lines.end()}, separator});
    } else if (tables.size() > earlier && holds_numbers(*line)) {
      return;
    }
  }
}

Record make_record(const Table& table, const Line& line, const std::string& file_name) {
  const Line& header = table.lines.front();
  Record record{file_name + ", line " + std::to_string(line.number), {}, table.separator == ','};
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

std::vector<Shape> read_table(const Table& table, const std::string& file_name) {
  std::vector<Shape> shapes;
  for (const Line& line : table.lines) {
    const bool is_blank = std::ranges::all_of(line.cells, &std::string::empty);
    if (is_blank || is_comment(line) || line.cells == table.lines.front().cells) continue;
    if (lower_case(line.cells[0]) == "total") {
      throw std::runtime_error(formatted("{}, line {}: a row of totals is not a shape; remove it",
                                         file_name, line.number));
    }
    shapes.push_back(read_shape(make_record(table, line, file_name)));
  }
  if (shapes.empty())
    throw std::runtime_error(file_name + ": there are no shapes below the header");
  return shapes;
}

}  // namespace

std::vector<Shape> read_shape_csv(std::string_view bytes, const std::string& file_name,
                                  std::vector<std::string>* ignored_columns) {
  const std::string text = to_utf8(bytes);
  std::list<std::vector<Line>> readings;
  std::vector<Table> tables;
  for (const char separator : {',', ';', '\t', '|'})
    find_tables(readings.emplace_back(split_lines(text, separator)), separator, tables);
  if (tables.empty())
    throw std::runtime_error(file_name + ": no line names the columns, such as \"suite,m,n,k\"");

  // Most tables need three columns. Of lines that name as many, the last wins, as titles come
  // first. Failing all others, so does the first comment.
  const Table& table = *std::ranges::max_element(tables, {}, [](const Table& each) {
    const Line& header = each.lines.front();
    return std::pair(std::min<int64_t>(count_columns(header), 3),
                     is_comment(header) ? 0 : header.number);
  });
  for (const std::string& cell : table.lines.front().cells) {
    const std::string name = column_name(cell);
    if (ignored_columns != nullptr && !name.empty() && !is_shape_column(name))
      ignored_columns->push_back(cell);
  }
  return read_table(table, file_name);
}

}  // namespace lanewise::bench
