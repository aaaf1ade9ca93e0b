// Ownership and exceptions over the C API, whose headers document every field.
#ifndef LANEWISE_LANEWISE_HPP
#define LANEWISE_LANEWISE_HPP

#include <lanewise/lanewise.h>

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace lanewise {

class Error : public std::runtime_error {
 public:
  explicit Error(lw_status status) : Error(status, errno) {}
  lw_status status() const noexcept { return status_; }
  // The errno of an LW_IO_ERROR.
  int error_number() const noexcept { return code_; }

 private:
  Error(lw_status status, int code)
      : std::runtime_error(lw_last_error()), status_(status), code_(code) {}

  lw_status status_;
  int code_;
};

inline void check(lw_status status) {
  if (status != LW_OK) throw Error(status);
}

// A descriptor with its size set and every other field at its default.
template <class Desc>
Desc make() noexcept {
  Desc desc{};
  desc.struct_size = sizeof desc;
  return desc;
}

// Every tier of this build, least preferred first.
inline std::vector<lw_isa_info> isas() {
  std::vector<lw_isa_info> all(static_cast<size_t>(lw_isa_count()), make<lw_isa_info>());
  for (size_t i = 0; i < all.size(); ++i) check(lw_isa_query(static_cast<int64_t>(i), &all[i]));
  return all;
}

// The tiers that this host can run, least preferred first.
inline std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const lw_isa_info& isa : isas()) {
    if (isa.missing == nullptr) names.emplace_back(isa.name);
  }
  return names;
}

// Every format of weights, by LW_WEIGHTS_*.
inline std::vector<lw_weight_format_info> weight_formats() {
  std::vector<lw_weight_format_info> all(static_cast<size_t>(lw_weight_format_count()),
                                         make<lw_weight_format_info>());
  for (size_t i = 0; i < all.size(); ++i)
    check(lw_weight_format_query(static_cast<int64_t>(i), &all[i]));
  return all;
}

class Context {
 public:
  // The null context: the default tier on the calling thread. For every CPU, write Context("", 0).
  Context() = default;
  explicit Context(const lw_context_desc& desc) { create(desc); }
  // An empty `isa` or 0 `threads` takes the default.
  Context(const std::string& isa, int64_t threads) {
    auto desc = make<lw_context_desc>();
    desc.isa = isa.c_str();
    desc.threads = threads;
    create(desc);
  }

  // Uses a context that something else owns, and that must outlive the result.
  static Context borrow(lw_context* context) noexcept {
    Context borrowed;
    borrowed.handle_ = Handle(context, [](lw_context*) {});
    return borrowed;
  }

  std::string isa() const {
    const char* name = lw_context_isa(get());
    if (name == nullptr) throw Error(LW_UNSUPPORTED);
    return name;
  }
  int64_t threads() const noexcept { return lw_context_threads(get()); }
  lw_context* get() const noexcept { return handle_.get(); }

 private:
  using Handle = std::unique_ptr<lw_context, void (*)(lw_context*)>;

  void create(const lw_context_desc& desc) {
    lw_context* context = nullptr;
    check(lw_context_create(&desc, &context));
    handle_.reset(context);
  }

  Handle handle_{nullptr, lw_context_destroy};
};

class Layer {
 public:
  explicit Layer(const lw_dense_desc& desc) { create(lw_dense_create, desc); }
  explicit Layer(const lw_conv_desc& desc) { create(lw_conv_create, desc); }
  explicit Layer(const lw_pool_desc& desc) { create(lw_pool_create, desc); }
  // Takes ownership.
  explicit Layer(lw_layer* layer) noexcept : handle_(layer) {}

  static Layer load(const std::string& path, uint64_t flags = 0) {
    lw_layer* layer = nullptr;
    check(lw_layer_load(path.c_str(), flags, &layer));
    return Layer(layer);
  }
  void save(const std::string& path) const { check(lw_layer_save(get(), path.c_str())); }

  static Layer from_bytes(const void* bytes, size_t size, uint64_t flags = 0) {
    lw_layer* layer = nullptr;
    check(lw_layer_load_from_memory(bytes, size, flags, &layer));
    return Layer(layer);
  }
  std::vector<unsigned char> to_bytes() const {
    std::vector<unsigned char> bytes(info().saved_size);
    check(lw_layer_save_to_memory(get(), bytes.data(), bytes.size()));
    return bytes;
  }

  // Its name lasts as long as the layer.
  lw_layer_info info() const {
    auto result = make<lw_layer_info>();
    check(lw_layer_query(get(), &result));
    return result;
  }
  void run(const lw_run_desc& desc, const Context& context = {}) const {
    check(lw_layer_run(context.get(), get(), &desc));
  }
  lw_plan plan(const lw_run_desc& desc, const Context& context = {}) const {
    auto result = make<lw_plan>();
    check(lw_layer_plan(context.get(), get(), &desc, &result));
    return result;
  }
  lw_layer* get() const noexcept { return handle_.get(); }

 private:
  struct Destroy {
    void operator()(lw_layer* layer) const noexcept { lw_layer_destroy(layer); }
  };

  template <class Desc>
  void create(lw_status (*creator)(const Desc*, lw_layer**), const Desc& desc) {
    lw_layer* layer = nullptr;
    check(creator(&desc, &layer));
    handle_.reset(layer);
  }

  std::unique_ptr<lw_layer, Destroy> handle_;
};

// Layers that run as one call. They must outlive it.
class Chain {
 public:
  explicit Chain(std::vector<const lw_layer*> layers) : layers_(std::move(layers)) {}

  void run(const lw_run_desc& desc, const Context& context = {}) const {
    check(lw_chain_run(context.get(), data(), size(), &desc));
  }
  lw_plan plan(const lw_run_desc& desc, const Context& context = {}) const {
    auto result = make<lw_plan>();
    check(lw_chain_plan(context.get(), data(), size(), &desc, &result));
    return result;
  }
  const lw_layer* const* data() const noexcept { return layers_.data(); }
  int64_t size() const noexcept { return static_cast<int64_t>(layers_.size()); }

 private:
  std::vector<const lw_layer*> layers_;
};

// Records from its creation until it is stopped or read.
class Profile {
 public:
  Profile() { check(lw_profile_start(&handle_)); }
  ~Profile() { lw_profile_destroy(handle_); }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  void stop() noexcept { lw_profile_stop(handle_); }

  // Their strings last as long as the profile.
  std::vector<lw_profile_entry> entries() {
    stop();
    std::vector<lw_profile_entry> all(static_cast<size_t>(lw_profile_count(handle_)),
                                      make<lw_profile_entry>());
    for (size_t i = 0; i < all.size(); ++i)
      check(lw_profile_query(handle_, static_cast<int64_t>(i), &all[i]));
    return all;
  }
  std::string table() {
    stop();
    const char* text = nullptr;
    check(lw_profile_table(handle_, &text));
    return text;
  }
  void write_trace(const std::string& path) {
    stop();
    check(lw_profile_write_trace(handle_, path.c_str()));
  }

 private:
  lw_profile* handle_ = nullptr;
};

// In force for its lifetime. An empty `dump_directory` dumps nothing.
class FiniteCheck {
 public:
  explicit FiniteCheck(const std::string& dump_directory = "") {
    check(
        lw_finite_check_start(dump_directory.empty() ? nullptr : dump_directory.c_str(), &handle_));
  }
  ~FiniteCheck() { lw_finite_check_destroy(handle_); }
  FiniteCheck(const FiniteCheck&) = delete;
  FiniteCheck& operator=(const FiniteCheck&) = delete;

 private:
  lw_finite_check* handle_ = nullptr;
};

inline void matmul(const lw_matmul_desc& desc, const Context& context = {}) {
  check(lw_matmul(context.get(), &desc));
}

inline size_t packed_size(const lw_dense_desc& desc) {
  size_t bytes = 0;
  check(lw_dense_packed_size(&desc, &bytes));
  return bytes;
}

inline size_t packed_size(const lw_conv_desc& desc) {
  size_t bytes = 0;
  check(lw_conv_packed_size(&desc, &bytes));
  return bytes;
}

inline size_t packed_size(const lw_pool_desc& desc) {
  size_t bytes = 0;
  check(lw_pool_packed_size(&desc, &bytes));
  return bytes;
}

inline void activate(lw_activation activation, int64_t count, const float* input, float* output,
                     const Context& context = {}) {
  check(lw_activate(context.get(), activation, count, input, output));
}

inline void conv_gradients(const lw_conv_desc& conv, const lw_gradient_desc& desc,
                           const Context& context = {}) {
  check(lw_conv_gradients(context.get(), &conv, &desc));
}

inline void pool_gradient(const lw_pool_desc& pool, const lw_gradient_desc& desc,
                          const Context& context = {}) {
  check(lw_pool_gradient(context.get(), &pool, &desc));
}

inline void activation_gradient(lw_activation activation, int64_t count, const float* input,
                                const float* output_gradient, float* input_gradient,
                                const Context& context = {}) {
  check(lw_activation_gradient(context.get(), activation, count, input, output_gradient,
                               input_gradient));
}

inline void quantize(lw_encoding encoding, int64_t count, const float* input, void* output,
                     const Context& context = {}) {
  check(lw_quantize(context.get(), encoding, count, input, output));
}

inline void dequantize(lw_encoding encoding, int64_t count, const void* input, float* output,
                       const Context& context = {}) {
  check(lw_dequantize(context.get(), encoding, count, input, output));
}

inline lw_encoding choose_encoding(int64_t count, const float* input, const Context& context = {}) {
  lw_encoding encoding{};
  check(lw_choose_encoding(context.get(), count, input, &encoding));
  return encoding;
}

inline void binary_bytes(const lw_binary_bytes_desc& desc, const Context& context = {}) {
  check(lw_binary_bytes(context.get(), &desc));
}

inline void lookup(const lw_lookup_desc& desc, const Context& context = {}) {
  check(lw_lookup(context.get(), &desc));
}

inline std::vector<uint8_t> activation_table(lw_activation activation, lw_encoding input,
                                             lw_encoding output, const Context& context = {}) {
  std::vector<uint8_t> table(LW_TABLE_BYTES);
  check(lw_activation_table(context.get(), activation, input, output, table.data()));
  return table;
}

inline void to_channels_last(const lw_layout_desc& desc, const Context& context = {}) {
  check(lw_to_channels_last(context.get(), &desc));
}

inline void to_channels_first(const lw_layout_desc& desc, const Context& context = {}) {
  check(lw_to_channels_first(context.get(), &desc));
}

// A row-major tensor without gaps.
inline lw_tensor tensor(const float* data, const std::vector<int64_t>& sizes) {
  if (sizes.size() > LW_MAX_RANK) throw std::length_error("a tensor has at most LW_MAX_RANK axes");
  lw_tensor result{data, static_cast<int32_t>(sizes.size()), LW_TYPE_F32, {}, {}};
  for (size_t i = 0; i < sizes.size(); ++i) result.size[i] = sizes[i];
  return result;
}

inline void copy(const lw_copy_desc& desc, const Context& context = {}) {
  check(lw_copy(context.get(), &desc));
}

inline void binary(const lw_binary_desc& desc, const Context& context = {}) {
  check(lw_binary(context.get(), &desc));
}

inline void scale_shift(const lw_scale_shift_desc& desc, const Context& context = {}) {
  check(lw_scale_shift(context.get(), &desc));
}

inline void evaluate(const lw_formula_desc& desc, const Context& context = {}) {
  check(lw_evaluate(context.get(), &desc));
}

inline void reduce(const lw_reduce_desc& desc, const Context& context = {}) {
  check(lw_reduce(context.get(), &desc));
}

inline void resize(const lw_resize_desc& desc, const Context& context = {}) {
  check(lw_resize(context.get(), &desc));
}

inline void gather(const lw_index_desc& desc, const Context& context = {}) {
  check(lw_gather(context.get(), &desc));
}

inline void scatter(const lw_index_desc& desc, const Context& context = {}) {
  check(lw_scatter(context.get(), &desc));
}

inline void softmax(const lw_softmax_desc& desc, const Context& context = {}) {
  check(lw_softmax(context.get(), &desc));
}

inline void norm(const lw_norm_desc& desc, const Context& context = {}) {
  check(lw_norm(context.get(), &desc));
}

inline void attention(const lw_attention_desc& desc, const Context& context = {}) {
  check(lw_attention(context.get(), &desc));
}

inline lw_plan plan(const lw_attention_desc& desc, const Context& context = {}) {
  auto result = make<lw_plan>();
  check(lw_attention_plan(context.get(), &desc, &result));
  return result;
}

inline lw_plan plan(const lw_conv_desc& conv, const lw_gradient_desc& desc,
                    const Context& context = {}) {
  auto result = make<lw_plan>();
  check(lw_conv_gradients_plan(context.get(), &conv, &desc, &result));
  return result;
}

inline lw_plan plan(const lw_matmul_desc& desc, const Context& context = {}) {
  auto result = make<lw_plan>();
  check(lw_matmul_plan(context.get(), &desc, &result));
  return result;
}

}  // namespace lanewise

#endif
