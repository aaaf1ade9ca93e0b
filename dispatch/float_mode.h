// Runs a scope in round-to-nearest with traps off, whatever mode the thread was in. Entry points
// take it too, since checking arguments and weighing costs could trap.
#pragma once

#include <cfenv>
#include <cstdint>

namespace lw {

class FloatMode {
 public:
  // Writing the mode is slow, and rarely needed.
  explicit FloatMode(bool flushes_to_zero) : saved_(read()) {
    const Word wanted = (saved_ & ~kControls) | kStandard | (flushes_to_zero ? kFlush : 0);
    is_changed_ = wanted != saved_;
    if (is_changed_) write(wanted);
  }
  ~FloatMode() {
    if (is_changed_) write(saved_);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
#if defined(__x86_64__)
  using Word = uint32_t;  // MXCSR.
  static constexpr Word kControls = 0xFFC0;
  static constexpr Word kStandard = 0x1F80;
  static constexpr Word kFlush = 0x8040;

  static Word read() {
    Word word = 0;
    __asm__ volatile("stmxcsr %0" : "=m"(word));
    return word;
  }
  static void write(Word word) { __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory"); }
#elif defined(__aarch64__)
  using Word = uint64_t;  // FPCR, which holds nothing but controls.
  static constexpr Word kControls = ~Word{0};
  static constexpr Word kStandard = 0;
  static constexpr Word kFlush = Word{1} << 24;

  static Word read() {
    Word word = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) { __asm__ volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#else
  using Word = int;  // Standard C reaches only the rounding direction.
  static constexpr Word kControls = ~0;
  static constexpr Word kStandard = FE_TONEAREST;
  static constexpr Word kFlush = 0;

  static Word read() { return std::fegetround(); }
  static void write(Word word) { std::fesetround(word); }
#endif

  Word saved_;
  bool is_changed_;
};

}  // namespace lw
