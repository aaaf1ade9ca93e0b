// zlib's CRC-32. It is written out because the library links only the C and C++ runtimes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace lw {

// Table i advances a byte past i more, so that eight bytes can go at once.
inline constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
      table[byte] = crc;
    }
  }
  return tables;
}();

// Of a whole number of eight bytes.
inline uint32_t crc32(std::span<const std::byte> bytes) {
  uint32_t crc = ~0U;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][word >> 8 * i & 0xFF];
  }
  return ~crc;
}

}  // namespace lw
