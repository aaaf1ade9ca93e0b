// Lists of shapes, as people and spreadsheets save them.
#pragma once

#include "bench/shape.h"

namespace lanewise::bench {

// The header is the first line that names two known columns; lines above it are titles. The
// separator is whichever of comma, semicolon, tab and bar makes that line a header. Columns of
// other names are notes, and are reported in `ignored_columns`.
std::vector<Shape> read_shape_csv(std::string_view bytes, const std::string& file_name,
                                  std::vector<std::string>* ignored_columns = nullptr);

}  // namespace lanewise::bench
