// CPU features, and the pure decoders that find them in what the CPU and the OS report.
#pragma once

#include <cstdint>
#include <string_view>

namespace lw {

// Bit i stands for kFeatures[i].
using FeatureSet = uint64_t;

enum class Register { kEax, kEbx, kEcx, kEdx, kHwcap, kHwcap2 };

// The XCR0 bits by which the OS promises to save a feature's registers.
constexpr uint64_t kYmmState = 0x06;
constexpr uint64_t kZmmState = 0xE6;

struct Feature {
  const char* name;  // On x86, the compiler's flag without its "-m".
  Register source;
  int bit;
  uint32_t leaf = 0;
  uint32_t subleaf = 0;
  uint64_t state = 0;
};

constexpr uint32_t kExtendedLeaves = 0x80000000;

inline constexpr Feature kFeatures[] = {
    {"sse2", Register::kEdx, 26, 1},
    {"sse3", Register::kEcx, 0, 1},
    {"ssse3", Register::kEcx, 9, 1},
    {"sse4.1", Register::kEcx, 19, 1},
    {"sse4.2", Register::kEcx, 20, 1},
    {"popcnt", Register::kEcx, 23, 1},
    {"cx16", Register::kEcx, 13, 1},
    {"sahf", Register::kEcx, 0, kExtendedLeaves + 1},
    {"movbe", Register::kEcx, 22, 1},
    {"lzcnt", Register::kEcx, 5, kExtendedLeaves + 1},
    {"avx", Register::kEcx, 28, 1, 0, kYmmState},
    {"avx2", Register::kEbx, 5, 7, 0, kYmmState},
    {"fma", Register::kEcx, 12, 1, 0, kYmmState},
    {"f16c", Register::kEcx, 29, 1, 0, kYmmState},
    {"bmi", Register::kEbx, 3, 7},
    {"bmi2", Register::kEbx, 8, 7},
    {"avxvnni", Register::kEax, 4, 7, 1, kYmmState},
    {"avx512f", Register::kEbx, 16, 7, 0, kZmmState},
    {"avx512vl", Register::kEbx, 31, 7, 0, kZmmState},
    {"avx512dq", Register::kEbx, 17, 7, 0, kZmmState},
    {"avx512bw", Register::kEbx, 30, 7, 0, kZmmState},
    {"avx512cd", Register::kEbx, 28, 7, 0, kZmmState},
    {"avx512vnni", Register::kEcx, 11, 7, 0, kZmmState},
    {"fp", Register::kHwcap, 0},
    {"asimd", Register::kHwcap, 1},
    {"crc32", Register::kHwcap, 7},
    {"atomics", Register::kHwcap, 8},
    {"asimdrdm", Register::kHwcap, 12},
    {"asimddp", Register::kHwcap, 20},
    {"i8mm", Register::kHwcap2, 13},
};

void no_feature_has_this_name();

// From names separated by spaces. A misspelt one does not compile.
consteval FeatureSet features(std::string_view names) {
  if (names.empty()) return 0;
  const size_t space = names.find(' ');
  const FeatureSet rest = space == std::string_view::npos ? 0 : features(names.substr(space + 1));
  FeatureSet bit = 1;
  for (const Feature& feature : kFeatures) {
    if (names.substr(0, space) == feature.name) return bit | rest;
    bit <<= 1;
  }
  no_feature_has_this_name();
  return 0;
}

struct CpuidResult {
  uint32_t registers[4];  // Indexed by Register.
};

// The two instructions that describe an x86 CPU.
class X86Cpu {
 public:
  virtual CpuidResult cpuid(uint32_t leaf, uint32_t subleaf) const = 0;
  virtual uint64_t xcr0() const = 0;

 protected:
  ~X86Cpu() = default;
};

// Reads no leaf that the CPU lacks, and XCR0 only if the OS allows it.
FeatureSet decode_x86(const X86Cpu& cpu);
FeatureSet decode_hwcaps(uint64_t hwcap, uint64_t hwcap2);

// Null for an empty set.
const char* first_feature(FeatureSet set);

// The highest -march value whose every feature is in `set`, or "".
const char* safe_march(FeatureSet set);

}  // namespace lw
