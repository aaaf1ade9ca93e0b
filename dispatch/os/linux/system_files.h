// What Linux says about caches and CPU limits. Any file may be missing or garbled. `root` is ""
// for the real system, and a folder in tests.
#pragma once

#include <span>
#include <string_view>

#include "dispatch/os/cpu.h"

namespace lw {

// As much of the file as fits before a terminator; empty if it cannot be read.
std::string_view read_file(const char* root, const char* path, std::span<char> buffer);

ReportedCaches read_caches(const char* root);

// `cpus`, lowered to the tightest quota on this process's cgroup or its parents. At least 1.
Index within_quota(const char* root, Index cpus);

}  // namespace lw
