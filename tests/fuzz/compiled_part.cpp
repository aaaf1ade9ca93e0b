// libFuzzer's target for the reader of the ONNX Runtime plugin's caches: `./dev fuzz`.
#include "adapters/onnxruntime/cache.h"
#include "adapters/onnxruntime/program.h"

namespace {

using namespace lanewise::onnx;

bool opens(const Memory& cache) try {
  const Program program(
      read_cache({cache.data(), static_cast<size_t>(cache.size())}, nullptr, "the cache"));
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer looks for this name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto* bytes = reinterpret_cast<const std::byte*>(data);
  const Memory given(static_cast<int64_t>(size));
  std::copy_n(bytes, size, given.data());
  if (opens(given) || given.size() < Memory::kLineBytes) return 0;

  // With a true size and checksum, the damage gets past the preamble.
  const Memory refitted(given.size() & -Memory::kLineBytes);
  std::copy_n(bytes, refitted.size(), refitted.data());
  const auto whole = static_cast<uint64_t>(refitted.size());
  const std::array fields{whole, cache_checksum({refitted.data(), whole})};
  std::memcpy(refitted.data() + 16, fields.data(), sizeof fields);
  opens(refitted);
  return 0;
}
