// Resize, one axis after another.
#include <cmath>

#include "adapters/onnxruntime/operators/quantize.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// The place of an attribute's value among `names`, which are in the order of the library's
// constants.
int32_t choice(const Site& site, const char* attribute, const char* otherwise,
               std::initializer_list<std::string_view> names) {
  const std::string given = site.node.text(attribute, otherwise);
  const auto* found = std::ranges::find(names, given);
  if (found == names.end()) throw Refusal(std::string("Lanewise lacks its ") + attribute);
  return static_cast<int32_t>(found - names.begin());
}

struct Resize {
  enum Policy { kStretch, kNotLarger, kNotSmaller };

  lw_resize_desc desc = make<lw_resize_desc>();
  bool is_early = false;  // Before opset 11, which brought the other attributes.
  int32_t policy = kStretch;
  Sizes axes;
  Floats fixed_scales;

  void measure(Run& run, Sizes& sizes, Floats& scales) const;
  void operator()(Run& run) const;
};

// Starts from the input's sizes.
void Resize::measure(Run& run, Sizes& sizes, Floats& scales) const {
  Sizes chosen = axes.empty() ? row_major(sizes.size()) : axes;
  for (int64_t& axis : chosen) axis = resolve_axis(axis, sizes.size());
  const auto real = [](int64_t size) { return static_cast<float>(size); };
  const auto whole = [](float size) {
    require(size >= 0 && size < 0x1p56F, "a scale is out of range");
    return static_cast<int64_t>(size);
  };
  const Sizes wanted = run.integers(3);
  if (wanted.empty()) {
    const Tensor given = fixed_scales.empty() ? run.floats(is_early ? 1 : 2)
                                              : Tensor::dense(fixed_scales.data(), Type::kFloat,
                                                              {std::ssize(fixed_scales)});
    require(given.is_present() && given.sizes == Sizes{chosen.size()},
            "its scales do not fit its input");
    for (int64_t i = 0; i < chosen.size(); ++i) {
      const float scale = scales[chosen[i]] = *given.at(0, i).floats();
      require(scale > 0, "a scale is not above 0");
      sizes[chosen[i]] = whole(scale * real(sizes[chosen[i]]));
    }
    return;
  }
  require(wanted.size() == chosen.size(), "its sizes do not fit its input");
  float common = policy == kNotLarger ? INFINITY : 0;
  for (int64_t i = 0; i < chosen.size(); ++i) {
    const int64_t size = sizes[chosen[i]];
    const float scale = scales[chosen[i]] = size == 0 ? 1 : real(wanted[i]) / real(size);
    common = policy == kNotLarger ? std::min(common, scale) : std::max(common, scale);
  }
  for (int64_t i = 0; i < chosen.size(); ++i) {
    int64_t& size = sizes[chosen[i]];
    if (policy != kStretch) scales[chosen[i]] = common;
    size = policy == kStretch ? wanted[i] : whole(std::round(common * real(size)));
  }
}

void Resize::operator()(Run& run) const {
  lw_encoding encoding = desc.input_encoding;
  Tensor image = encoding.type == LW_TYPE_F32 ? run.floats(0) : bytes_at(run, 0, encoding.type);
  Sizes sizes = image.sizes;
  Floats scales(sizes.size(), 1);
  measure(run, sizes, scales);
  if (sizes == image.sizes)
    return run.give(quantized(run, dequantized(run, image, encoding), desc.output_encoding));
  const Order order = image.is_row_major() ? row_major(image.rank()) : image.order();
  const Tensor output = run.place(sizes, order, static_cast<Type>(desc.output_encoding.type));
  if (output.count() == 0) return run.give(output);
  image = as_rows(run, image, order);

  // What shrinks goes first and what grows goes last, which keeps the images on the way small.
  Sizes passes;
  for (const bool grows : {false, true}) {
    for (int64_t i = 0; i < image.rank(); ++i) {
      const int64_t axis = grows ? image.rank() - 1 - i : i;
      const bool changes = scales[axis] != 1 || sizes[axis] != image.sizes[axis];
      if (changes && (scales[axis] >= 1) == grows) passes.push_back(axis);
    }
  }
  for (const int64_t axis : passes) {
    lw_resize_desc call = desc;
    call.input_encoding = encoding;
    // Bytes would be rounded again between the axes, unless they are only moved.
    if (axis != passes.back())
      call.output_encoding = desc.kind == LW_RESIZE_NEAREST ? encoding : lw_encoding{};
    encoding = call.output_encoding;
    const Tensor result = axis == passes.back()
                              ? output
                              : run.temporary(static_cast<Type>(encoding.type),
                                              image.sizes.with(axis, sizes[axis]), order);
    call.scale = scales[axis];
    if (is_early) call.rounding = scales[axis] < 1 ? LW_ROUND_UP : LW_ROUND_DOWN;
    in_pieces<2>({result, image}, axis, [&](const auto& pieces, int64_t along) {
      call.axis = along;
      call.output = pieces[0].as_output();
      call.input = pieces[1].as_input();
      lanewise::resize(call, run.context());
    });
    image = result;
  }
  run.give(output);
}

void resize(Site& site) {
  const Node& node = site.node;
  refuse_unless(node.integer("antialias") == 0, "it antialiases");
  Resize kernel;
  kernel.is_early = node.version < 11;
  kernel.axes = node.integers("axes");
  kernel.fixed_scales = node.floats("scales");
  kernel.policy =
      choice(site, "keep_aspect_ratio_policy", "stretch", {"stretch", "not_larger", "not_smaller"});
  lw_resize_desc& desc = kernel.desc;
  desc.kind = choice(site, "mode", "nearest", {"nearest", "linear", "cubic"});
  desc.input_encoding = node.encoding(kInput);
  desc.output_encoding = node.encoding(kOutput);
  if (const Type type = site.value(0).type;
      is_byte(type) && node.encoding(kInput).type == LW_TYPE_F32)
    desc.input_encoding = desc.output_encoding = {static_cast<int32_t>(type), 0, 1};
  if (desc.input_encoding.type == LW_TYPE_F32) site.real(0);
  desc.placement = choice(
      site, "coordinate_transformation_mode", kernel.is_early ? "asymmetric" : "half_pixel",
      {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"});
  desc.rounding = choice(site, "nearest_mode", "round_prefer_floor",
                         {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  desc.excludes_outside = site.flag("exclude_outside") ? 1 : 0;
  if (desc.kind == LW_RESIZE_CUBIC) {
    desc.cubic_coefficient = node.attribute("cubic_coeff_a", -0.75F);
    refuse_unless(std::isnormal(desc.cubic_coefficient), "its cubic_coeff_a is 0");
  }
  site.run(kernel);
}

constexpr Operator kOperators[] = {
    {"Resize", 19, Work::kLight, resize},
    {"Upsample", 9, Work::kLight, resize},
};

}  // namespace

std::span<const Operator> resize_operators() { return kOperators; }

}  // namespace lanewise::onnx
