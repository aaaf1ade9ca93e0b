// Shapes by name: the built-in lists, and shapes spelt out on the command line.
#pragma once

#include "bench/shape.h"

namespace lanewise::bench {

// The CSV files of bench/shapes, by name, as the build embeds them.
std::vector<std::pair<std::string, std::string_view>> built_in_lists();

// `name` is "quick", "all", an operation, or a value of the lists' suite column.
std::vector<Shape> find_suite(const std::string& name);

// From "MxNxK".
Shape parse_matmul(const std::string& text);
Shape parse_dense(const std::string& text);
// From "column=value,column=value", with the columns of the CSV files.
Shape parse_columns(const std::string& text);

}  // namespace lanewise::bench
