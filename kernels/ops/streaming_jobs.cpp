#include "kernels/ops/streaming_jobs.h"

namespace lw {
namespace {

// Small enough for input and output to share L1 or L2, large enough to hide the call.
constexpr Index kUnitFloats = 4096;

// Memory is saturated long before this, and the threads' queues still fit on the stack.
Index streaming_threads(const Machine& machine, double cycles) {
  return std::min<Index>(worthwhile_threads(machine, cycles), 128);
}

}  // namespace

ActivateJob::ActivateJob(const Machine& machine, const Epilogue& epilogue, Index count,
                         const float* input, float* output)
    : epilogue_(epilogue),
      activate_(epilogue.clamps ? machine.kernels.elementwise->clamp : epilogue.activate),
      count_(count),
      input_(input),
      output_(output) {
  kernel_ = "activate";
  const auto floats = static_cast<double>(count);
  threads_ = streaming_threads(machine, cycles_for(machine, 8 * floats, 2 * floats));
  units_ = activate_ == nullptr && input == output ? 0 : divide_up(count, kUnitFloats);
}

void ActivateJob::run(Index unit, std::byte* /*scratch*/) const {
  const auto [first, count] = piece(unit, kUnitFloats, count_);
  if (activate_ == nullptr) {
    std::copy_n(input_ + first, count, output_ + first);
  } else {
    activate_(input_ + first, output_ + first, count, epilogue_.parameters[0],
              epilogue_.parameters[1]);
  }
}

QuantizeJob::QuantizeJob(const Machine& machine, const lw_encoding& encoding, bool is_input_f32,
                         Index count, const void* input, void* output)
    : kernels_(*machine.kernels.convert),
      encoding_(encoding),
      is_input_f32_(is_input_f32),
      count_(count),
      input_(input),
      output_(output) {
  kernel_ = is_input_f32 ? "quantize" : "dequantize";
  threads_ = streaming_threads(machine, static_cast<double>(count) / 4);
  units_ = divide_up(count, kUnitFloats);
}

void QuantizeJob::run(Index unit, std::byte* /*scratch*/) const {
  const auto [first, count] = piece(unit, kUnitFloats, count_);
  if (is_input_f32_) {
    kernels_.quantize(static_cast<const float*>(input_) + first, count, encoding_.scale,
                      rounding_of(encoding_), static_cast<uint8_t*>(output_) + first);
  } else {
    kernels_.dequantize(static_cast<const uint8_t*>(input_) + first, count, encoding_.scale,
                        rounding_of(encoding_), static_cast<float*>(output_) + first);
  }
}

TransposeJob::TransposeJob(const Machine& machine, const Transposition& transposition)
    : work_(transposition), transpose_(machine.kernels.product->transpose) {
  kernel_ = "transpose";
  const Index floats = product(work_.matrices, work_.rows, work_.columns);
  if (floats == 0) return;
  threads_ = streaming_threads(machine, static_cast<double>(floats) / 4);
  // Squares, unless one side is short and the other must make up for it.
  constexpr Index kSide = 64;
  unit_rows_ = even_piece(work_.rows, kUnitFloats / std::min(work_.columns, kSide), kPanel);
  unit_columns_ = even_piece(work_.columns, kUnitFloats / std::min(work_.rows, kSide), kPanel);
  units_ =
      work_.matrices * divide_up(work_.rows, unit_rows_) * divide_up(work_.columns, unit_columns_);
}

void TransposeJob::run(Index unit, std::byte* /*scratch*/) const {
  const Index row_units = divide_up(work_.rows, unit_rows_);
  const Index column_units = divide_up(work_.columns, unit_columns_);
  const Index matrix = unit / row_units / column_units;
  const Range rows = piece(unit % row_units, unit_rows_, work_.rows);
  const Range columns = piece(unit / row_units % column_units, unit_columns_, work_.columns);
  transpose_(
      work_.source + (matrix * work_.rows + rows.first) * work_.source_stride + columns.first,
      work_.source_stride, rows.count, columns.count,
      work_.target + (matrix * work_.columns + columns.first) * work_.target_stride + rows.first,
      work_.target_stride);
}

}  // namespace lw
