#include "kernels/ops/tensor/tensor_jobs.h"

#include "kernels/ops/epilogue.h"
#include "kernels/ops/tensor/elements.h"

namespace lw {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

double cost_with(const Epilogue& epilogue) {
  return epilogue.activate == nullptr ? kStreamingCost : kExponentialCost;
}

// Runs write(outputs), with a clamp folded into it and any other activation after it.
template <class Write>
void write_activated(const Epilogue& epilogue, RowOutputs outputs, Write write) {
  const auto [alpha, beta] = epilogue.parameters;
  if (epilogue.clamps) {
    outputs.low = alpha;
    outputs.high = beta;
  }
  write(outputs);
  if (epilogue.activate == nullptr) return;
  const Index rows_at_once = outputs.stride == outputs.columns ? outputs.rows : 1;
  for (Index row = 0; row < outputs.rows; row += rows_at_once) {
    float* start = outputs.start + row * outputs.stride;
    epilogue.activate(start, start, rows_at_once * outputs.columns, alpha, beta);
  }
}

}  // namespace

CopyJob::CopyJob(const Machine& machine, const StridedLoops& loops, const void* input, void* output,
                 int32_t type)
    : StridedJob(loops),
      input_(static_cast<const std::byte*>(input)),
      output_(static_cast<std::byte*>(output)),
      bytes_(type_bytes(type)) {
  loops_.simplify(0);
  if (const BatchAxis across = loops_.columns(); type == LW_TYPE_F32 && across.c == 1) {
    if (across.a == 0 || (across.a == 1 && beats_memcpy(machine, across.count)))
      copy_rows_ = machine.kernels.math->copy_rows;
    if (across.a > 1 && loops_.turn_to_input(1)) transpose_ = machine.kernels.gemm->transpose;
  }
  if (const BatchAxis across = loops_.columns(), down = loops_.rows();
      bytes_ == 1 && across.c == 1 && across.count >= 2 && across.count <= kDotDepth &&
      down.a == 1 && down.c == across.count)
    interleave_ = machine.kernels.convert->interleave;
  kernel_ = transpose_ == nullptr ? "copy" : "transpose";
  cut(machine, transpose_ == nullptr ? Cut::kAnywhere : Cut::kSquares, kStreamingCost);
}

// Each pixel is written as a dword, whose spare bytes the next overwrites.
void CopyJob::interleave_planes(const uint8_t* from, Index pixels, uint8_t* to) const {
  constexpr Index kPiece = 512;
  std::array<uint32_t, kPiece + kLineBytes> dwords;
  const BatchAxis across = loops_.columns();
  for (Index first = 0; first < pixels; first += kPiece) {
    const Index count = std::min(kPiece, pixels - first);
    const uint8_t* planes[kDotDepth] = {};
    for (Index i = 0; i < across.count; ++i) planes[i] = from + first + i * across.a;
    interleave_(planes, 1, 0, count, 0, 0, reinterpret_cast<uint8_t*>(dwords.data()));
#pragma GCC unroll 4
    for (Index i = 0; i < count - 1; ++i, to += across.count)
      std::memcpy(to, &dwords[i], kDotDepth);
    std::memcpy(to, &dwords[count - 1], across.count);
    to += across.count;
  }
}

void CopyJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const BatchAxis& down = loops_.rows();
  const BatchAxis& across = loops_.columns();
  const std::byte* from = input_ + start.a * bytes_;
  std::byte* to = output_ + start.c * bytes_;
  const auto* floats = reinterpret_cast<const float*>(from);
  if (transpose_ != nullptr)
    return transpose_(floats, across.a, columns.count, rows, reinterpret_cast<float*>(to), down.c);
  if (copy_rows_ != nullptr) {
    return copy_rows_({floats, down.a, across.a == 0},
                      {rows, columns.count, reinterpret_cast<float*>(to), down.c});
  }
  if (interleave_ != nullptr)
    return interleave_planes(reinterpret_cast<const uint8_t*>(from), rows,
                             reinterpret_cast<uint8_t*>(to));
  // The longer loop goes inside.
  if (across.a != 1 && columns.count < rows) {
    for (Index j = 0; j < columns.count; ++j)
      move_row(from + j * across.a * bytes_, down.a, to + j * across.c * bytes_, down.c, rows,
               bytes_);
    return;
  }
  for (Index row = 0; row < rows; ++row) {
    move_row(from + row * down.a * bytes_, across.a, to + row * down.c * bytes_, across.c,
             columns.count, bytes_);
  }
}

BinaryJob::BinaryJob(const Machine& machine, const StridedLoops& loops, const lw_binary_desc& desc)
    : StridedJob(loops), desc_(desc) {
  const RowKernels& kernels = *machine.kernels.rowwise;
  combine_ = std::array{kernels.add, kernels.subtract, kernels.multiply, kernels.divide}[desc.kind];
  set_activation(desc.activation, *machine.kernels.activation, epilogue_);
  loops_.simplify(0);
  // Columns that vectors cannot follow become rows of one element.
  const BatchAxis columns = loops_.columns();
  const bool is_strided = columns.count > 1 && (columns.c != 1 || columns.a > 1 || columns.b > 1);
  if (is_strided) loops_.add({});
  kernel_ = is_strided ? "binary-strided" : "binary";
  cut(machine, Cut::kAnywhere, is_strided ? kStridedCost : cost_with(epilogue_));
}

void BinaryJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const BatchAxis& down = loops_.rows();
  write_activated(epilogue_, {rows, columns.count, desc_.output + start.c, down.c},
                  [&](const RowOutputs& outputs) {
                    combine_({floats_of(desc_.a) + start.a, down.a, loops_.columns().a == 0},
                             {floats_of(desc_.b) + start.b, down.b, loops_.columns().b == 0},
                             outputs);
                  });
}

ScaleShiftJob::ScaleShiftJob(const Machine& machine, const StridedLoops& loops,
                             const lw_scale_shift_desc& desc)
    : StridedJob(loops), desc_(desc), kernels_(*machine.kernels.rowwise) {
  kernel_ = "scale-shift";
  set_activation(desc.activation, *machine.kernels.activation, epilogue_);
  loops_.simplify(desc.scale == nullptr && desc.bias == nullptr && loops_.columns().count > 1 ? 0
                                                                                              : 1);
  cut(machine, Cut::kAnywhere, cost_with(epilogue_));
}

void ScaleShiftJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const BatchAxis& down = loops_.rows();
  write_activated(epilogue_, {rows, columns.count, desc_.output + start.c, down.c},
                  [&](const RowOutputs& outputs) {
                    kernels_.scale_shift(floats_of(desc_.input) + start.a, down.a,
                                         offset_or_null(desc_.scale, columns.first),
                                         offset_or_null(desc_.bias, columns.first), outputs);
                  });
}

SoftmaxJob::SoftmaxJob(const Machine& machine, const StridedLoops& loops,
                       const lw_softmax_desc& desc)
    : StridedJob(loops), desc_(desc), kernels_(*machine.kernels.rowwise) {
  kernel_ = "softmax";
  loops_.simplify(1);
  cut(machine, Cut::kWholeRows, kExponentialCost);
}

void SoftmaxJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const BatchAxis& down = loops_.rows();
  const float scale = is_zero(desc_.scale) ? 1 : desc_.scale;
  if (columns.count <= kMostShortColumns && rows >= kSoftmaxBandRows &&
      desc_.mask.data == nullptr) {
    return kernels_.short_softmax({rows,
                                   {floats_of(desc_.input) + start.a, down.a},
                                   scale,
                                   nullptr,
                                   desc_.output + start.c,
                                   down.c},
                                  columns.count);
  }
  const Index band_rows = std::clamp<Index>(kUnitFloats / (columns.count + 1), 1, kSoftmaxBandRows);
  for (Index first = 0; first < rows; first += band_rows) {
    const Index count = std::min(band_rows, rows - first);
    std::array<ScoreRow, kSoftmaxBandRows> band;
    std::array<float, kSoftmaxBandRows> factors;
    for (Index i = 0; i < count; ++i)
      band[i] = {
          offset_or_null(floats_of(desc_.mask), start.b + (first + i) * down.b), columns.count, {}};
    float* output = desc_.output + start.c + first * down.c;
    kernels_.weigh({count,
                    {floats_of(desc_.input) + start.a + first * down.a, down.a},
                    scale,
                    nullptr,
                    output,
                    down.c},
                   band.data(), factors.data());
    for (Index i = 0; i < count; ++i) factors[i] = inverse_total(band[i].softmax);
    kernels_.multiply({output, down.c}, {factors.data(), 1, true},
                      {count, columns.count, output, down.c});
  }
}

NormJob::NormJob(const Machine& machine, const StridedLoops& loops, const lw_norm_desc& desc)
    : StridedJob(loops), desc_(desc), kernels_(*machine.kernels.rowwise) {
  kernel_ = desc.kind == LW_NORM_RMS ? "rms-norm" : "layer-norm";
  loops_.simplify(1);
  cut(machine, Cut::kWholeRows, kNormCost);
}

void NormJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const BatchAxis& down = loops_.rows();
  for (Index row = 0; row < rows; ++row) {
    const Index place = start.c + row * down.c;
    kernels_.normalize(
        {.columns = columns.count,
         .input = floats_of(desc_.input) + start.a + row * down.a,
         .residual = offset_or_null(floats_of(desc_.residual), start.b + row * down.b),
         .scale = desc_.scale,
         .bias = desc_.bias,
         .sum = (desc_.sum == nullptr ? desc_.output : desc_.sum) + place,
         .output = desc_.output + place,
         .epsilon = is_zero(desc_.epsilon) ? kDefaultEpsilon : desc_.epsilon,
         .centres = desc_.kind == LW_NORM_LAYER});
  }
}

}  // namespace lw
