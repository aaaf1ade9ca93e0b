#include "adapters/ggml/version.h"

#include <string_view>

#include "adapters/ggml/built_for.h"
#include "adapters/ggml/weight.h"

namespace lanewise::ggml {
namespace {

// Without a suffix such as "-dirty".
std::string stem(const std::string& text) { return text.substr(0, text.find('-')); }

bool has_same_numbering() {
  constexpr std::pair<ggml_op, std::string_view> kOperators[] = {
      {GGML_OP_MUL_MAT, "MUL_MAT"}, {GGML_OP_MUL_MAT_ID, "MUL_MAT_ID"},
      {GGML_OP_RESHAPE, "RESHAPE"}, {GGML_OP_VIEW, "VIEW"},
      {GGML_OP_PERMUTE, "PERMUTE"}, {GGML_OP_TRANSPOSE, "TRANSPOSE"}};
  for (const auto& [op, name] : kOperators) {
    if (ggml_op_name(op) != name) return false;
  }
  const std::vector<lw_weight_format_info> formats = weight_formats();
  for (const auto& [type, weights] : kFormats) {
    if (static_cast<int64_t>(ggml_type_size(type)) != formats[weights].bytes) return false;
  }
  // The name is near the end of a tensor, so it moves with any field before it.
  const ggml_tensor tensor{};
  return ggml_get_name(&tensor) == +tensor.name;
}

}  // namespace

void require_same_ggml() {
  const std::string commit = stem(ggml_commit());
  const bool is_same_commit = std::string_view(LW_GGML_COMMIT).starts_with(commit);
  std::string difference;
  if (stem(ggml_version()) != LW_GGML_VERSION || (LW_GGML_COMPARES_COMMITS && !is_same_commit)) {
    difference = std::string("has version ") + ggml_version() + " (commit " + commit + ")";
  } else if (!has_same_numbering()) {
    difference = "has other operators, types or tensors under that version";
  } else {
    return;
  }
  throw std::runtime_error("it was built for ggml " LW_GGML_VERSION " (commit " +
                           std::string(LW_GGML_COMMIT).substr(0, 9) + "), but this program " +
                           difference + ". Build it again from this program's sources");
}

}  // namespace lanewise::ggml
