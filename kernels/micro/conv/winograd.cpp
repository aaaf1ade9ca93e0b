// Winograd's input and output transforms. A lane is a channel, so each is the one-dimensional
// transform along the rows of a tile and then along its columns.
#define LW_MAY_STAY_ROLLED
#include "kernels/tables/winograd.h"
#include "kernels/micro/sums.h"

LW_TIER_BEGIN

LW_INLINE F32 scale_add(float scale, F32 x, F32 y) { return mul_add(splat(scale), x, y); }

// Interpolates at 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kOutputs = 2;
  static constexpr int kPoints = 4;

  static LW_INLINE void input(const F32 (&d)[kPoints], F32 (&points)[kPoints]) {
    points[0] = d[0] - d[2];
    points[1] = d[1] + d[2];
    points[2] = d[2] - d[1];
    points[3] = d[3] - d[1];
  }

  static LW_INLINE void output(const F32 (&m)[kPoints], F32 (&y)[kOutputs]) {
    y[0] = m[0] + (m[1] + m[2]);
    y[1] = (m[1] - m[2]) + m[3];
  }
};

// Interpolates at 0, a, -a, b, -b and infinity.
struct FourOutputs {
  static constexpr int kOutputs = 4;
  static constexpr int kPoints = 6;
  static constexpr float kA = kWinogradNear;
  static constexpr float kB = kWinogradFar;
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static LW_INLINE void input(const F32 (&d)[kPoints], F32 (&points)[kPoints]) {
    const F32 a_even = scale_add(-kB2, d[2], d[4]);
    const F32 a_odd = scale_add(-kB2, d[1], d[3]);
    const F32 b_even = scale_add(-kA2, d[2], d[4]);
    const F32 b_odd = scale_add(-kA2, d[1], d[3]);
    points[0] = scale_add(-kA2, scale_add(-kB2, d[0], d[2]), a_even);
    points[1] = scale_add(kA, a_odd, a_even);
    points[2] = scale_add(-kA, a_odd, a_even);
    points[3] = scale_add(kB, b_odd, b_even);
    points[4] = scale_add(-kB, b_odd, b_even);
    points[5] = scale_add(-kA2, a_odd, scale_add(-kB2, d[3], d[5]));
  }

  static LW_INLINE void output(const F32 (&m)[kPoints], F32 (&y)[kOutputs]) {
    const F32 a_even = m[1] + m[2];
    const F32 a_odd = m[1] - m[2];
    const F32 b_even = m[3] + m[4];
    const F32 b_odd = m[3] - m[4];
    y[0] = m[0] + (a_even + b_even);
    y[1] = scale_add(kA, a_odd, splat(kB) * b_odd);
    y[2] = scale_add(kA2, a_even, splat(kB2) * b_even);
    y[3] = scale_add(kA2 * kA, a_odd, scale_add(kB2 * kB, b_odd, m[5]));
  }
};

template <class Transform>
LW_INLINE void transform_input_vector(const float* const* pixels, Index channel, Index count,
                                      float* points, Index point_stride) {
  constexpr int kPoints = Transform::kPoints;
  F32 halfway[kPoints][kPoints];
  LW_UNROLL
  for (int y = 0; y < kPoints; ++y) {
    F32 row[kPoints];
    LW_UNROLL
    for (int x = 0; x < kPoints; ++x) row[x] = load_first(pixels[y * kPoints + x] + channel, count);
    Transform::input(row, halfway[y]);
  }
  Index offset = channel;
  LW_UNROLL
  for (int x = 0; x < kPoints; ++x) {
    F32 column[kPoints];
    F32 result[kPoints];
    LW_UNROLL
    for (int y = 0; y < kPoints; ++y) column[y] = halfway[y][x];
    Transform::input(column, result);
    LW_UNROLL
    for (int y = 0; y < kPoints; ++y, offset = opaque(offset + point_stride)) {
      store(result[y], points + offset);
    }
  }
}

// Points are stored column by column, in the order in which they are finished.
template <class Transform>
void transform_input(const float* const* pixels, Index channels, float* points,
                     Index point_stride) {
  Index channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) {
    transform_input_vector<Transform>(opaque(pixels), channel, kLanes, points, point_stride);
  }
  if (channel == channels) return;
  transform_input_vector<Transform>(pixels, channel, channels - channel, points, point_stride);
}

struct ListedPixels {
  float* const* outputs;
  const float* const* residuals;

  template <int kRows>
  LW_INLINE void find_c(float* (&rows)[kRows], Index column) const {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) rows[i] = outputs[i] + column;
  }
  template <int kRows>
  LW_INLINE void find_residuals(const float* (&rows)[kRows], Index column) const {
    LW_UNROLL
    for (int i = 0; i < kRows; ++i) rows[i] = residuals[i] + column;
  }
};

template <class Transform>
void transform_output(const float* points, Index point_stride, Index channels, float* const* pixels,
                      const float* const* residuals, const Epilogue& epilogue) {
  constexpr int kPoints = Transform::kPoints;
  constexpr int kOutputs = Transform::kOutputs;
  for (Index channel = 0; channel < channels; channel += kLanes) {
    F32 halfway[kPoints][kOutputs];
    Index offset = channel;
    LW_UNROLL
    for (int x = 0; x < kPoints; ++x) {
      F32 column[kPoints];
      LW_UNROLL
      for (int y = 0; y < kPoints; ++y, offset = opaque(offset + point_stride)) {
        column[y] = load(points + offset);
      }
      Transform::output(column, halfway[x]);
    }
    Sums<kOutputs * kOutputs, 1> sums;
    LW_UNROLL
    for (int y = 0; y < kOutputs; ++y) {
      F32 row[kPoints];
      F32 result[kOutputs];
      LW_UNROLL
      for (int x = 0; x < kPoints; ++x) row[x] = halfway[x][y];
      Transform::output(row, result);
      LW_UNROLL
      for (int x = 0; x < kOutputs; ++x) sums.at[y * kOutputs + x][0] = result[x];
    }
    sums.finish(epilogue, ListedPixels{pixels, residuals}, channel,
                smaller(kLanes, channels - channel));
  }
  if (epilogue.activate == nullptr) return;
  for (int i = 0; i < kOutputs * kOutputs; ++i) activate_row(epilogue, pixels[i], channels);
}

LW_TIER_END

namespace lw {

extern constinit const WinogradKernels LW_TIER_SYMBOL(winograd) = {
    .two = {transform_input<TwoOutputs>, transform_output<TwoOutputs>},
    .four = {transform_input<FourOutputs>, transform_output<FourOutputs>},
};

}  // namespace lw
