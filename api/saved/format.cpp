#include "api/saved/format.h"

#include <bit>
#include <cstring>

#include "api/saved/crc32.h"
#include "api/saved/header_rules.h"
#include "dispatch/error.h"
#include "dispatch/os/files.h"

namespace lw {
namespace {

static_assert(std::endian::native == std::endian::little);

// The high bit and the line ends show a transfer in text mode.
constexpr char kMagic[8] = {'\x89', 'L', 'W', 'L', '\r', '\n', '\x1A', '\n'};

}  // namespace

Preamble preamble_of(const Layer& layer) {
  Preamble preamble{
      {}, lowest_version_of(layer), crc32(bytes_of(layer)), sizeof preamble + layer.size, {}};
  std::ranges::copy(kMagic, preamble.magic);
  return preamble;
}

lw_status check_preamble(const char* source, const void* start, size_t size) {
  if (size == 0) return fail(LW_CORRUPT, "%.600s is empty", source);
  Preamble preamble{};
  std::memcpy(&preamble, start, std::min(size, sizeof preamble));
  if (std::memcmp(preamble.magic, kMagic, std::min(size, sizeof kMagic)) != 0) {
    const bool was_text = std::memcmp(preamble.magic, kMagic, 4) == 0;
    return fail(LW_CORRUPT, "%.600s is %s", source,
                was_text ? "corrupt: its line ends were changed, as if it were text"
                         : "not a saved Lanewise layer");
  }
  if (size < sizeof preamble)
    return fail(LW_CORRUPT, "%.600s is truncated at %zu bytes", source, size);
  if (preamble.version > kFormatVersion) {
    return fail(LW_UNSUPPORTED, "%.600s has format %u, and Lanewise %s reads up to %u; upgrade it",
                source, preamble.version, lw_version(), kFormatVersion);
  }
  if (preamble.size != size) {
    return fail(LW_CORRUPT, "%.600s is %s: it has %zu bytes, and should have %" PRIu64, source,
                size < preamble.size ? "truncated" : "too long", size, preamble.size);
  }
  if (preamble.version == 0 || size % kCacheLine != 0 || size < sizeof preamble + sizeof(Layer) ||
      std::ranges::any_of(preamble.reserved, [](uint64_t word) { return word != 0; })) {
    return fail(LW_CORRUPT, "%.600s is corrupt: its preamble is invalid", source);
  }
  return LW_OK;
}

lw_status check_contents(const char* source, std::span<const std::byte> saved, bool verifies) {
  const std::span packed = saved.subspan(sizeof(Preamble));
  const Preamble& preamble = *reinterpret_cast<const Preamble*>(saved.data());
  if (verifies && crc32(packed) != preamble.checksum)
    return fail(LW_CORRUPT, "%.600s is corrupt: its checksum does not match", source);
  const Layer& layer = *reinterpret_cast<const Layer*>(packed.data());
  const char* field = find_invalid_field(layer, std::ssize(packed));
  if (field == nullptr && preamble.version < lowest_version_of(layer)) field = "version";
  return field == nullptr ? LW_OK
                          : fail(LW_CORRUPT, "%.600s is corrupt: it has invalid %s", source, field);
}

lw_status save(const Layer& layer, const char* path) {
  AtomicFile file;
  LW_TRY(file.open(path));
  const Preamble preamble = preamble_of(layer);
  file.write(&preamble, sizeof preamble);
  file.write(&layer, static_cast<size_t>(layer.size));
  return file.commit();
}

}  // namespace lw
