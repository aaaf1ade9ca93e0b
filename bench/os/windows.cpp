#include <io.h>
#include <windows.h>

#include "bench/os/system.h"

namespace lanewise::bench {

double wall_seconds() {
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return static_cast<double>(ticks.QuadPart) / static_cast<double>(rate.QuadPart);
}

// Windows counts a thread's time in ticks that are longer than a slice, so no loss is seen here.
double busy_seconds() { return wall_seconds(); }
int64_t count_sleeps() { return 0; }
std::map<std::string, double> read_waits() { return {}; }

double memory_bytes() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(status.ullTotalPhys);
}

bool pin_process(const std::set<int>& cpus) {
  DWORD_PTR mask = 0;
  for (const int cpu : cpus) {
    if (cpu >= 64) return false;  // A mask covers one group.
    mask |= DWORD_PTR{1} << cpu;
  }
  return SetProcessAffinityMask(GetCurrentProcess(), mask) != 0;
}

bool is_stderr_a_terminal() {
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != 0 &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

bool may_write(const std::filesystem::path& path) { return _waccess(path.c_str(), W_OK) == 0; }

}  // namespace lanewise::bench
