// ggml's tables and numbering change between releases, with no version of their own to show it.
#pragma once

namespace lanewise::ggml {

// Throws unless the program's ggml is the one that the backend was built for.
void require_same_ggml();

}  // namespace lanewise::ggml
