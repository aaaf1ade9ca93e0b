#include "dispatch/os/linux/system_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>

namespace lw {
namespace {

constexpr size_t kMaxPath = 1024;

// Takes the text up to the next separator off the front of `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const size_t length = std::min(text.find(separator), text.size());
  const std::string_view front(text.data(), length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return front;
}

// The number that starts `text`; 0 unless it is positive and sane.
Index leading_number(std::string_view text) {
  Index value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value > 0 && value < (Index{1} << 42) ? value : 0;
}

// A folder of small files.
class Folder {
 public:
  Folder(const char* root, const char* parent, std::string_view name) {
    std::snprintf(path_, sizeof path_, "%s%s%.*s", root, parent, static_cast<int>(name.size()),
                  name.data());
  }

  // Valid until the next read.
  std::string_view read(const char* file) { return read_file(path_, file, text_); }

 private:
  char path_[kMaxPath];
  char text_[64];
};

// In whole CPUs, rounded down so that spinning workers cannot use up the quota; 0 if there is none.
Index quota_of(const char* root, bool is_version_2, std::string_view group) {
  Index quota = 0;
  Index period = 0;
  if (is_version_2) {
    Folder folder(root, "/sys/fs/cgroup", group);
    std::string_view limit = folder.read("/cpu.max");
    quota = leading_number(take_until(limit, ' '));
    period = leading_number(limit);
  } else {
    for (const char* mount : {"/sys/fs/cgroup/cpu", "/sys/fs/cgroup/cpu,cpuacct"}) {
      if (period > 0) break;
      Folder folder(root, mount, group);
      quota = leading_number(folder.read("/cpu.cfs_quota_us"));
      period = leading_number(folder.read("/cpu.cfs_period_us"));
    }
  }
  return quota > 0 && period > 0 ? std::max<Index>(quota / period, 1) : 0;
}

// A container often sees its own group as the top one, so the walk goes all the way up.
Index within_group(const char* root, bool is_version_2, std::string_view group, Index cpus) {
  for (;;) {
    if (const Index quota = quota_of(root, is_version_2, group)) cpus = std::min(cpus, quota);
    const size_t slash = group.rfind('/');
    if (slash == std::string_view::npos) return cpus;
    group.remove_suffix(group.size() - slash);
  }
}

}  // namespace

std::string_view read_file(const char* root, const char* path, std::span<char> buffer) {
  char full_path[kMaxPath + 64];
  std::snprintf(full_path, sizeof full_path, "%s%s", root, path);
  size_t size = 0;
  if (const int file = open(full_path, O_RDONLY | O_CLOEXEC); file >= 0) {
    size = static_cast<size_t>(std::max<ssize_t>(read(file, buffer.data(), buffer.size() - 1), 0));
    close(file);
  }
  buffer[size] = '\0';
  return {buffer.data(), size};
}

ReportedCaches read_caches(const char* root) {
  ReportedCaches caches;
  for (const char* index : {"0", "1", "2", "3"}) {
    Folder folder(root, "/sys/devices/system/cpu/cpu0/cache/index", index);
    if (folder.read("/type").starts_with("Instruction")) continue;
    const Index level = leading_number(folder.read("/level"));
    const std::string_view size = folder.read("/size");
    const int shift = size.find('M') != std::string_view::npos   ? 20
                      : size.find('K') != std::string_view::npos ? 10
                                                                 : 0;
    if (level == 1) caches.l1 = leading_number(size) << shift;
    if (level == 2) caches.l2 = leading_number(size) << shift;
    if (level == 3) caches.l3 = leading_number(size) << shift;
  }
  return caches;
}

Index within_quota(const char* root, Index cpus) {
  cpus = within_group(root, true, "", std::max<Index>(cpus, 1));
  char buffer[4096];
  for (std::string_view lines = read_file(root, "/proc/self/cgroup", buffer); !lines.empty();) {
    std::string_view line = take_until(lines, '\n');  // hierarchy:controllers:group
    take_until(line, ':');
    std::string_view controllers = take_until(line, ':');
    if (controllers.empty()) cpus = within_group(root, true, line, cpus);
    while (!controllers.empty()) {
      if (take_until(controllers, ',') == "cpu") cpus = within_group(root, false, line, cpus);
    }
  }
  return cpus;
}

}  // namespace lw
