// The raw reads of the CPU that this process runs on.
#pragma once

#include <span>

#include "dispatch/features.h"

namespace lw {

FeatureSet host_features();

// Writes a name for people, and its terminator.
void read_cpu_name(std::span<char> name);

}  // namespace lw
