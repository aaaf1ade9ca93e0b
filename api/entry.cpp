#include "api/entry.h"

namespace lw {
namespace {

constexpr size_t kMaxDescriptorBytes = 4096;

lw_status refuse_size(const char* name, size_t size) {
  return fail(LW_INVALID_ARGUMENT, "%s->struct_size is %zu; set it to sizeof *%s", name, size,
              name);
}

}  // namespace

lw_status check_struct_size(const char* name, size_t size, std::span<const size_t> released_sizes,
                            size_t whole_size) {
  const bool is_known = size >= whole_size || std::ranges::count(released_sizes, size) > 0;
  return is_known ? LW_OK : refuse_size(name, size);
}

lw_status widen_descriptor(const char* name, const void* given, size_t size,
                           std::span<const size_t> released_sizes, std::span<std::byte> whole) {
  LW_TRY(check_struct_size(name, size, released_sizes, whole.size()));
  if (size > kMaxDescriptorBytes) return refuse_size(name, size);
  const std::span bytes(static_cast<const std::byte*>(given), size);
  const size_t shared = std::min(size, whole.size());
  if (std::ranges::any_of(bytes.subspan(shared), [](std::byte x) { return x != std::byte{}; })) {
    return fail(LW_UNSUPPORTED, "%s->struct_size is %zu, and it sets fields that release %s lacks",
                name, size, lw_version());
  }
  std::ranges::copy(bytes.first(shared), whole.begin());
  std::ranges::fill(whole.subspan(shared), std::byte{});
  return LW_OK;
}

}  // namespace lw
