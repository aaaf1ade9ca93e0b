#include "kernels/ops/pack.h"

#include <cstring>
#include <new>

#include "kernels/ops/conv/phases.h"
#include "kernels/ops/weight_formats.h"

namespace lw {
namespace {

Index weight_bytes(const Layer& layer) {
  const Index panels = divide_up(layer.output_channels, kPanel);
  const Index group_panels = product(layer.groups, divide_up(layer.group_outputs(), kPanel));
  switch (layer.algorithm) {
    case Algorithm::kPanels: return product(group_panels, layer.depth(), kLineBytes);
    case Algorithm::kDots: return product(layer.output_channels, layer.depth(), kFloatBytes);
    case Algorithm::kLaneGroups:
    case Algorithm::kSpread: return product(panels, layer.depth(), kLineBytes);
    case Algorithm::kWinograd2:
    case Algorithm::kWinograd4:
      return product(layer.winograd_points(), panels, layer.input_channels, kLineBytes);
    case Algorithm::kInt16Winograd2:
    case Algorithm::kInt16Winograd4:
      return product(layer.winograd_points(), panels, layer.panel_stride());
    case Algorithm::kPhases:
      return product(Phases(layer).panels(), Phases(layer).depth(), kLineBytes);
    case Algorithm::kInt8Depthwise: return product(panels, layer.panel_stride());
    default: return product(group_panels, layer.panel_stride());
  }
}

}  // namespace

Layer direct_form(const Layer& layer, const Parts& parts) {
  Layer direct = layer;
  direct.algorithm = layer.is_int16() ? Algorithm::kInt16 : Algorithm::kPanels;
  direct.has_direct = 0;
  lay_out(direct, parts);
  return direct;
}

void lay_out(Layer& layer, const Parts& parts) {
  layer.size = round_up(sizeof layer, kCacheLine);
  if (layer.has_direct) layer.size += direct_form(layer, parts).size;
  const auto append = [&](bool is_present, Index bytes) {
    const Index offset = is_present ? layer.size : 0;
    if (is_present) layer.size += round_up(bytes, kCacheLine);
    return offset;
  };
  const Index row = layer.padded_channels() * kFloatBytes;
  const bool scales =
      layer.is_int16() || (layer.has_integer_sums() && layer.output.type != LW_TYPE_S32);
  layer.weights_offset = layer.is_pool() ? 0 : append(true, weight_bytes(layer));
  layer.scale_offset = append(parts.has_scale || scales, row);
  layer.bias_offset =
      append(parts.has_bias || (layer.has_integer_sums() && is_byte(layer.output)), row);
  layer.initial_sums_offset = append(layer.has_integer_sums(), 2 * row);
  layer.zero_points_offset = append(layer.has_integer_sums() && parts.has_zero_points, row);
  layer.name_offset = append(layer.name_bytes > 0, layer.name_bytes);
}

const Layer* pack(const Layer& layer, const LayerSource& source, std::byte* memory) {
  std::memset(memory, 0, static_cast<size_t>(layer.size));
  const auto channel_bytes = static_cast<size_t>(layer.output_channels * kFloatBytes);
  if (source.scale != nullptr)
    std::memcpy(memory + layer.scale_offset, source.scale, channel_bytes);
  if (source.bias != nullptr) std::memcpy(memory + layer.bias_offset, source.bias, channel_bytes);
  if (layer.name_bytes > 0) std::memcpy(memory + layer.name_offset, source.name, layer.name_bytes);

  if (layer.has_direct)
    pack(direct_form(layer, source.parts()), source, memory + round_up(sizeof layer, kCacheLine));
  if (!layer.is_pool()) format_of(layer)->pack(layer, source, memory);
  return new (memory) Layer(layer);
}

}  // namespace lw
