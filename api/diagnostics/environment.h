// Observers for a program that cannot be changed.
#pragma once

namespace lw {

// Starts the observers that LANEWISE_VERBOSE and its like ask for, once.
void start_environment_observers();

}  // namespace lw
