#include "dispatch/checks.h"
#include "dispatch/extent.h"
#include "dispatch/float_mode.h"
#include "dispatch/layer_description.h"
#include "dispatch/layer_handle.h"
#include "dispatch/quantization.h"

namespace lw {
namespace {

template <class Desc>
lw_status measure(const Desc* desc, Layer& layer, LayerSource& source) {
  LW_TRY(check_descriptor("desc", desc));
  const FloatMode mode(false);  // The choice of algorithm compares costs.
  LW_TRY(read_description(*desc, layer, source));
  lay_out(layer, source.parts());
  LW_REQUIRE(layer.size <= kMaxElements, "the layer is too large: its packed size overflows");
  return LW_OK;
}

lw_status check_sources(const Layer& layer, const LayerSource& source, const void* memory) {
  const Index channels = layer.output_channels;
  const bool is_nbits = source.format == LW_WEIGHTS_NBITS4;
  const Index blocks = is_nbits ? divide_up(layer.input_channels, layer.coding.block_size) : 1;
  const auto optional = [&](const char* name, Elements elements, Index per_channel = 1) {
    return Extent(name, elements, elements.start == nullptr ? 0 : product(channels, per_channel),
                  {});
  };
  const bool has_halves = source.format == LW_WEIGHTS_F16 || source.format == LW_WEIGHTS_BF16;
  const Index weight_bytes = source.format == LW_WEIGHTS_F32 ? 4 : has_halves ? 2 : 1;
  LW_REQUIRE(!is_nbits || source.weight_scales != nullptr || source.weight_span == 0,
             "quantization.weight_scales is null, but NBITS4 keeps its scales there");
  const Extent extents[] = {{"weights", {source.weights, weight_bytes}, source.weight_span, {}},
                            {"name", {source.name, 1}, layer.name_bytes, {}},
                            optional("scale", source.scale),
                            optional("bias", source.bias),
                            optional("quantization.weight_scales", source.weight_scales, blocks),
                            optional("quantization.weight_zero_points",
                                     {source.weight_zero_points, 1}, divide_up(blocks, 2)),
                            optional("quantization.integer_bias", source.integer_bias)};
  const Extent packed("memory", memory, memory == nullptr ? 0 : layer.size / kFloatBytes, {});
  for (const Extent& extent : extents) {
    LW_TRY(extent.check_pointer());
    LW_TRY(packed.check_apart_from(extent));
  }
  return LW_OK;
}

lw_status build(const Layer& layer, const LayerSource& source, void* memory, size_t memory_size,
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
  const FloatMode mode(false);
  LW_TRY(check_source_values(layer, source));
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
  Layer layer;
  LayerSource source;
  LW_TRY(measure(desc, layer, source));
  return build(layer, source, desc->memory, desc->memory_size, *handle);
}

template <class Desc>
lw_status packed_size(const Desc* desc, size_t* bytes) {
  LW_REQUIRE(bytes != nullptr, "bytes is null");
  Layer layer;
  LayerSource source;
  LW_TRY(measure(desc, layer, source));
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
