// The size that each growing struct has had in each release. A program passes the one that it was
// compiled with, so a size is never removed. Today's sizeof needs no row until it is released.
#pragma once

#include <lanewise/lanewise.h>

#include <array>

namespace lw {

template <class Struct>
constexpr std::array<size_t, 0> kReleasedSizes = {};

// Each size is named by the struct's last field at the time.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define LW_THROUGH(Struct, field) (offsetof(Struct, field) + sizeof(Struct::field))
#define LW_RELEASED(Struct, ...) \
  template <>                    \
  inline constexpr auto kReleasedSizes<Struct> = std::to_array<size_t>({__VA_ARGS__})
// NOLINTEND(bugprone-macro-parentheses)

LW_RELEASED(lw_attention_desc, LW_THROUGH(lw_attention_desc, workspace_size));
LW_RELEASED(lw_binary_desc, LW_THROUGH(lw_binary_desc, output_stride));
LW_RELEASED(lw_context_desc, LW_THROUGH(lw_context_desc, trace_data));
LW_RELEASED(lw_conv_desc, LW_THROUGH(lw_conv_desc, name));
LW_RELEASED(lw_copy_desc, LW_THROUGH(lw_copy_desc, output_stride));
LW_RELEASED(lw_cpu_info, LW_THROUGH(lw_cpu_info, usable_threads));
LW_RELEASED(lw_dense_desc, LW_THROUGH(lw_dense_desc, name));
LW_RELEASED(lw_isa_info, LW_THROUGH(lw_isa_info, has_fma));
LW_RELEASED(lw_layer_info, LW_THROUGH(lw_layer_info, saved_size));
LW_RELEASED(lw_layout_desc, LW_THROUGH(lw_layout_desc, pixel_stride));
LW_RELEASED(lw_matmul_desc, LW_THROUGH(lw_matmul_desc, workspace_size));
LW_RELEASED(lw_norm_desc, LW_THROUGH(lw_norm_desc, output_stride));
LW_RELEASED(lw_plan, LW_THROUGH(lw_plan, output_size));
LW_RELEASED(lw_pool_desc, LW_THROUGH(lw_pool_desc, name));
LW_RELEASED(lw_profile_entry, LW_THROUGH(lw_profile_entry, bytes));
LW_RELEASED(lw_run_desc, LW_THROUGH(lw_run_desc, workspace_size));
LW_RELEASED(lw_scale_shift_desc, LW_THROUGH(lw_scale_shift_desc, output_stride));
LW_RELEASED(lw_softmax_desc, LW_THROUGH(lw_softmax_desc, output_stride));

#undef LW_RELEASED
#undef LW_THROUGH

}  // namespace lw
