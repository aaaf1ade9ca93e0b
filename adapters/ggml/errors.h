// No exception may cross into ggml, most of whose callbacks cannot fail.
#pragma once

#include <ggml.h>

#include <cstdio>
#include <exception>

namespace lanewise::ggml {

inline void complain(const char* subject, const char* problem) {
  std::fprintf(stderr, "lanewise: %s: %s\n", subject, problem);
}

// Returns false, having said why, if `work` throws.
template <class Work>
bool attempt(const char* subject, Work work) noexcept {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    complain(subject, error.what());
    return false;
  }
}

// For a callback that has no way to fail. To go on would give wrong results.
template <class Work>
void insist(const char* subject, Work work) noexcept {
  if (!attempt(subject, work)) GGML_ABORT("the Lanewise backend cannot go on");
}

}  // namespace lanewise::ggml
