// The buffer type that llama.cpp loads weights into. It packs each one that it can as it arrives,
// and holds any other tensor as it is.
#pragma once

#include <ggml-backend-impl.h>

#include "adapters/ggml/weight.h"

namespace lanewise::ggml {

constexpr char kName[] = "Lanewise";

ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device);

bool is_ours(ggml_backend_buffer_type_t type);
bool lies_in_our_buffer(const ggml_tensor& tensor);

// That of the tensor, or of the one that it views. Null if its data are as ggml lays them out.
Weight* weight_behind(const ggml_tensor& tensor);

}  // namespace lanewise::ggml
