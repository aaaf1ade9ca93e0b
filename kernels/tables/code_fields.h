// Where the codes of a block lie in its lines. Saved layers depend on it.
//
// A group of kBlockDepth terms is eight steps of one dword each, and takes as many lines as a code
// has bits. Every byte of a line is laid out alike. Codes of 5 and 6 bits leave bits to spare,
// which hold the last steps, so that most steps need only a mask:
//
//     bit         7 6 5 4 3 2 1 0                7 6 5 4 3 2 1 0
//     line 0    | 5 5 5 0 0 0 0 0 |     line 0 | 6 6 0 0 0 0 0 0 |      A digit names the step that
//     line 1    | 6 5 5 1 1 1 1 1 |     line 1 | 6 6 1 1 1 1 1 1 |      a bit belongs to. A code's
//     line 2    | 6 6 6 2 2 2 2 2 |     line 2 | 6 6 2 2 2 2 2 2 |      low bits come first.
//     line 3    | 7 7 6 3 3 3 3 3 |     line 3 | 7 7 3 3 3 3 3 3 |
//     line 4    | 7 7 7 4 4 4 4 4 |     ...
#pragma once

#include "kernels/tables/bits.h"

namespace lw {

constexpr int kGroupSteps = kBlockDepth / kDotDepth;

// Bits [from, from + width) of a line's bytes are the bits of a step's codes from `to` on.
struct CodeField {
  int step, to, line, from, width;
};

struct CodeFields {
  CodeField at[12];
  int count;
};

static constexpr CodeFields code_fields(int bits) {
  CodeFields fields{};
  const int spare = 8 - bits;
  int taken = 0;
  for (int step = 0; step < kGroupSteps; ++step) {
    if (bits == 4) {
      fields.at[fields.count++] = {step, 0, step / 2, step % 2 * 4, 4};
    } else if (step < bits) {
      fields.at[fields.count++] = {step, 0, step, 0, bits};
    } else {
      for (int to = 0, width = 0; to < bits; to += width, taken += width) {
        const int left = spare - taken % spare;
        width = left < bits - to ? left : bits - to;
        fields.at[fields.count++] = {step, to, taken / spare, 8 - left, width};
      }
    }
  }
  return fields;
}

template <int kBits>
constexpr CodeFields kCodeFields = code_fields(kBits);

}  // namespace lw
