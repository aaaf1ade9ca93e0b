// The benchmark's calls to the operating system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>

namespace lanewise::bench {

// Seconds since some fixed moment: of the wall, and of this thread on a CPU.
double wall_seconds();
double busy_seconds();

// How often this thread has given up the CPU of its own accord.
int64_t count_sleeps();

// The seconds for which each thread has been ready to run but had no CPU, where the system says.
std::map<std::string, double> read_waits();

// That this process may use.
double memory_bytes();

// False unless the process now runs on just those.
bool pin_process(const std::set<int>& cpus);

// One that takes ANSI's escapes.
bool is_stderr_a_terminal();

// Sets errno if not.
bool may_write(const std::filesystem::path& path);

}  // namespace lanewise::bench
