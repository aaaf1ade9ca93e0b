// What the library learns from Windows.
#include <windows.h>

#include <bit>

#include "dispatch/os/windows/wide_path.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

lw_cpu_info query() {
  auto cpu = make<lw_cpu_info>();
  check(lw_cpu_query(&cpu));
  return cpu;
}

TEST(Windows, TheUsableThreadsFollowTheAffinity) {
  DWORD_PTR own = 0;
  DWORD_PTR system = 0;
  ASSERT_TRUE(GetProcessAffinityMask(GetCurrentProcess(), &own, &system));
  EXPECT_EQ(query().usable_threads, std::popcount(own));
  ASSERT_TRUE(SetProcessAffinityMask(GetCurrentProcess(), own & -own));
  EXPECT_EQ(query().usable_threads, 1);
  EXPECT_EQ(Context("", 0).threads(), 1);
  SetProcessAffinityMask(GetCurrentProcess(), own);
}

TEST(Windows, TheCachesAreKnown) {
  EXPECT_GE(query().l1_bytes, 16 << 10);
  EXPECT_GT(query().l2_bytes, query().l1_bytes);
}

TEST(Windows, TheEnvironmentIsTheSystems) {
  SetEnvironmentVariableW(L"LANEWISE_THREADS", L"3");
  EXPECT_EQ(Context("", 0).threads(), 3);
  SetEnvironmentVariableW(L"LANEWISE_THREADS", std::wstring(100, L'1').c_str());
  EXPECT_THROW(Context("", 0), Error);
  SetEnvironmentVariableW(L"LANEWISE_THREADS", nullptr);
}

TEST(Windows, APathTakesTheLongForm) {
  const auto widened = [](const std::string& path) {
    lw::WidePath wide;
    return std::wstring(wide.assign(path.c_str()) ? wide.data() : L"refused");
  };
  EXPECT_EQ(widened("C:/a/../caf\xC3\xA9.lwl"), L"\\\\?\\C:\\caf\u00E9.lwl");
  EXPECT_EQ(widened(R"(\\server\share\a)"), LR"(\\?\UNC\server\share\a)");
  EXPECT_EQ(widened(R"(\\?\C:\a)"), LR"(\\?\C:\a)");
  EXPECT_EQ(widened("C:/caf\xE9"), L"refused");
  EXPECT_EQ(widened("C:/" + std::string(lw::kMaxPathBytes - 8, 'a')), L"refused");
  EXPECT_EQ(widened(""), L"refused");
}

}  // namespace
}  // namespace lanewise::testing
