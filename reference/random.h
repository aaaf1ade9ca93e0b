// Seeded numbers that are the same with every compiler and on every machine, which the standard
// distributions are not.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <span>

namespace lanewise::reference {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t pick(std::initializer_list<int64_t> choices) {
    return std::data(choices)[between(0, std::ssize(choices) - 1)];
  }

  void fill(std::span<uint8_t> bytes) {
    uint64_t state = engine_();
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(step(state) >> 56);
  }

  // Within [-1, 1), using the whole mantissa so that every sum has to round.
  void fill(std::span<float> values) {
    uint64_t state = engine_();
    for (float& value : values)
      value = static_cast<float>(static_cast<int64_t>(step(state)) >> 39) * 0x1p-24F;
  }

 private:
  static uint64_t step(uint64_t& state) {
    return state = state * 6364136223846793005U + 1442695040888963407U;
  }

  std::mt19937_64 engine_;
};

}  // namespace lanewise::reference
