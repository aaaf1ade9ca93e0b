// Caches and CPU limits, from folders that are made up.
#include "dispatch/os/linux/system_files.h"

#include <gtest/gtest.h>
#include <lanewise/lanewise.h>
#include <sched.h>

#include <filesystem>
#include <fstream>

#include "dispatch/host_cpu.h"

namespace lw {
namespace {

class SystemFiles : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  void write_cache(int index, const char* level, const char* type, const char* size) const {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    write(folder + "/level", level);
    write(folder + "/type", type);
    write(folder + "/size", size);
  }

  Index threads() const { return within_quota(root_.c_str(), 64); }
  ReportedCaches caches() const { return read_caches(root_.c_str()); }

 private:
  std::string root_ = ::testing::TempDir() + "lanewise-XXXXXX";
};

TEST_F(SystemFiles, MayBeMissingOrGarbled) {
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(threads(), 64);
  EXPECT_EQ(caches().l1, 0);
  EXPECT_EQ(within_quota("/nowhere", -1), 1);
  for (const std::string& junk : {std::string("\xFF\0::", 4), std::string(9000, '9'),
                                  std::string("-5 0"), std::string("0::/../x\n::\n")}) {
    write("/proc/self/cgroup", junk);
    write("/sys/fs/cgroup/cpu.max", junk);
    write_cache(0, junk.c_str(), junk.c_str(), junk.c_str());
    EXPECT_EQ(threads(), 64);
    EXPECT_EQ(plausible_caches(caches()).l1, 32 * 1024);
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST_F(SystemFiles, GiveTheDataCaches) {
  write_cache(0, "1\n", "Data\n", "48K\n");
  write_cache(1, "1\n", "Instruction\n", "32K\n");
  write_cache(2, "2\n", "Unified\n", "1280K\n");
  write_cache(3, "3\n", "Unified\n", "32M\n");
  EXPECT_EQ(caches().l1, 48 << 10);
  EXPECT_EQ(caches().l2, 1280 << 10);
  EXPECT_EQ(caches().l3, 32 << 20);
}

TEST_F(SystemFiles, AQuotaLimitsTheThreads) {
  write("/proc/self/cgroup", "0::/\n");
  for (const auto& [limit, expected] :
       {std::pair("200000 100000\n", 2), {"50000 100000\n", 1}, {"max 100000\n", 64}}) {
    write("/sys/fs/cgroup/cpu.max", limit);
    EXPECT_EQ(threads(), expected) << limit;
  }
}

TEST_F(SystemFiles, AQuotaOnAParentCounts) {
  write("/proc/self/cgroup", "0::/pods/one\n");
  write("/sys/fs/cgroup/pods/one/cpu.max", "800000 100000\n");
  write("/sys/fs/cgroup/pods/cpu.max", "300000 100000\n");
  EXPECT_EQ(threads(), 3);
}

TEST_F(SystemFiles, AVersion1QuotaCounts) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(threads(), 4);
}

TEST(Affinity, LimitsTheThreads) {
  cpu_set_t original;
  ASSERT_EQ(sched_getaffinity(0, sizeof original, &original), 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  lw_cpu_info info{};
  info.struct_size = sizeof info;
  EXPECT_EQ(lw_cpu_query(&info), LW_OK);
  EXPECT_EQ(info.usable_threads, 1);
  sched_setaffinity(0, sizeof original, &original);
}

}  // namespace
}  // namespace lw
