#include "api/entry.h"
#include "api/extent.h"
#include "api/layer_description.h"
#include "api/layer_handle.h"
#include "api/quantization.h"
#include "kernels/ops/conv/algorithm.h"
#include "kernels/ops/pack.h"
#include "kernels/ops/weight_formats.h"
#include "kernels/ops/weight_index.h"

namespace lw {
namespace {

template <class Desc>
lw_status measure(const Desc& desc, Layer& layer, LayerSource& source) {
  LW_TRY(read_description(desc, layer, source));
  lay_out(layer, source.parts());
  LW_REQUIRE(layer.size <= kMaxElements, "the layer is too large: its packed size overflows");
  return LW_OK;
}

lw_status check_sources(const Layer& layer, const LayerSource& source, const void* memory) {
  const Index channels = layer.output_channels;
  const WeightFormat& format = weight_formats()[source.format];
  const bool has_block_scales = format.has_blocks() && format.has_scale_arrays;
  const Index blocks =
      has_block_scales ? divide_up(layer.input_channels, layer.layout.block_size) : 1;
  const auto optional = [&](const char* name, Elements elements, Index per_channel = 1) {
    return Extent(name, elements, elements.start == nullptr ? 0 : product(channels, per_channel),
                  {});
  };
  LW_REQUIRE(!has_block_scales || source.weight_scales != nullptr || source.weight_span == 0,
             "quantization.weight_scales is null, but %s keeps its scales there", format.constant);
  const Extent extents[] = {
      {"weights", {source.weights, format.element_bytes()}, source.weight_span, {}},
      {"name", {source.name, 1}, layer.name_bytes, {}},
      optional("scale", source.scale),
      optional("bias", source.bias),
      optional("quantization.weight_scales", source.weight_scales, blocks),
      optional("quantization.weight_zero_points", {source.weight_zero_points, 1},
               divide_up(blocks, format.zero_points_per_byte())),
      optional("quantization.integer_bias", source.integer_bias)};
  const Extent packed("memory", memory, memory == nullptr ? 0 : layer.size / kFloatBytes, {});
  for (const Extent& extent : extents) {
    LW_TRY(extent.check_pointer());
    LW_TRY(packed.check_apart_from(extent));
  }
  return LW_OK;
}

lw_status build(Layer& layer, const LayerSource& source, void* memory, size_t memory_size,
                lw_layer*& handle) {
  LW_REQUIRE(memory != nullptr || memory_size == 0, "memory_size is %zu, but memory is null",
             memory_size);
  if (memory != nullptr) {
    LW_REQUIRE(reinterpret_cast<uintptr_t>(memory) % LW_LAYER_ALIGNMENT == 0,
               "memory is not aligned to %d bytes", LW_LAYER_ALIGNMENT);
    if (memory_size < static_cast<size_t>(layer.size)) {
      return fail(LW_BUFFER_TOO_SMALL, "memory_size is %zu; this layer needs %" PRId64 " bytes",
                  memory_size, layer.size);
    }
  }
  LW_TRY(check_sources(layer, source, memory));
  LW_TRY(check_source_values(as_described(layer, source), source));
  // Only here may the weights be read. Direct ones are smaller, so the memory still holds them.
  if (source.may_stay_direct && layer.is_winograd() && weights_count(layer, source)) {
    layer.algorithm = direct_algorithm(layer);
    layer.has_direct = 0;
    lay_out(layer, source.parts());
  }
  OwnedLayer owned;
  LW_TRY(make_handle(memory == nullptr ? layer.size : 0, owned));
  owned->packed =
      pack(layer, source, memory == nullptr ? owned->room() : static_cast<std::byte*>(memory));
  handle = owned.release();
  return LW_OK;
}

template <class Desc>
lw_status create(const Desc* desc, lw_layer** handle) {
  LW_REQUIRE(handle != nullptr, "layer is null");
  Entry<Desc> entry;
  LW_TRY(entry.read("desc", desc));
  Layer layer;
  LayerSource source;
  LW_TRY(measure(*desc, layer, source));
  return build(layer, source, desc->memory, desc->memory_size, *handle);
}

template <class Desc>
lw_status packed_size(const Desc* desc, size_t* bytes) {
  LW_REQUIRE(bytes != nullptr, "bytes is null");
  Entry<Desc> entry;
  LW_TRY(entry.read("desc", desc));
  Layer layer;
  LayerSource source;
  LW_TRY(measure(*desc, layer, source));
  *bytes = static_cast<size_t>(layer.size);
  return LW_OK;
}

}  // namespace
}  // namespace lw

lw_status lw_dense_create(const lw_dense_desc* desc, lw_layer** layer) {
  return lw::create(desc, layer);
}
lw_status lw_conv_create(const lw_conv_desc* desc, lw_layer** layer) {
  return lw::create(desc, layer);
}
lw_status lw_pool_create(const lw_pool_desc* desc, lw_layer** layer) {
  return lw::create(desc, layer);
}

lw_status lw_dense_packed_size(const lw_dense_desc* desc, size_t* bytes) {
  return lw::packed_size(desc, bytes);
}
lw_status lw_conv_packed_size(const lw_conv_desc* desc, size_t* bytes) {
  return lw::packed_size(desc, bytes);
}
lw_status lw_pool_packed_size(const lw_pool_desc* desc, size_t* bytes) {
  return lw::packed_size(desc, bytes);
}
