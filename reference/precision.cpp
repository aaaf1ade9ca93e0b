#include "reference/precision.h"

#include <lanewise/lanewise.hpp>

namespace lanewise::reference {
namespace {

const std::vector<lw_weight_format_info>& formats() {
  static const std::vector<lw_weight_format_info> kFormats = weight_formats();
  return kFormats;
}

std::vector<NamedPrecision> list_precisions() {
  std::vector<NamedPrecision> all{{"f32", {}}, {"int16", kInt16}};
  for (const int32_t weights : compressed_formats()) {
    const std::string name = formats()[weights].name;
    const auto add = [&](const std::string& suffix, int32_t compute) {
      const bool is_default = compute == formats()[weights].compute;
      all.push_back({name + suffix, {weights, is_default ? LW_COMPUTE_DEFAULT : compute}});
    };
    if (weights == LW_WEIGHTS_S8) {
      all.push_back({name, kStaticInt8});
      add("-dynamic", LW_COMPUTE_INT8);
    } else if (formats()[weights].block_size > 0) {
      add("", LW_COMPUTE_INT8);
      add("-f32", LW_COMPUTE_F32);
    } else {
      add("", formats()[weights].compute);
    }
  }
  return all;
}

}  // namespace

const lw_weight_format_info& Precision::format() const { return formats().at(weights); }

double Precision::weight_bits() const {
  const int64_t scale_bytes = has_blocks() && format().has_scale_arrays != 0 ? sizeof(float) : 0;
  return 8 * static_cast<double>(block_bytes() + scale_bytes) / static_cast<double>(block());
}

std::string Precision::describe() const {
  for (const auto& [name, precision] : all_precisions()) {
    if (precision == *this) return name;
  }
  std::string text = "weights";
  for (const int32_t field : {weights, compute, input, output, block_size})
    text += ' ' + std::to_string(field);
  return text + (has_weight_zero_points ? " asymmetric" : "");
}

const std::vector<NamedPrecision>& all_precisions() {
  static const std::vector<NamedPrecision> kAll = list_precisions();
  return kAll;
}

std::vector<int32_t> compressed_formats() {
  std::vector<int32_t> kept;
  for (int32_t weights = LW_WEIGHTS_F32 + 1; weights < std::ssize(formats()); ++weights) {
    const lw_weight_format_info& format = formats()[weights];
    if (format.kept_as == weights && *format.element_type != '\0') kept.push_back(weights);
  }
  return kept;
}

}  // namespace lanewise::reference
