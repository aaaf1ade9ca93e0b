#include "kernels/ops/quantized/byte_jobs.h"

#include <numeric>

#include "kernels/ops/epilogue.h"
#include "kernels/ops/quantized/encoding.h"
#include "kernels/ops/tensor/elements.h"

namespace lw {
namespace {

// Calls visit(across, down, rows, a, b, output) on rows that vectors can follow. What they cannot
// goes through the stack, a piece of a row at a time.
template <class Visit>
void in_plain_rows(const StridedLoops& loops, const uint8_t* a, const uint8_t* b, uint8_t* output,
                   Index rows, Index columns, Visit visit) {
  const BatchAxis& down = loops.rows();
  const BatchAxis& across = loops.columns();
  if (across.c == 1 && across.a == 1 && across.b <= 1)
    return visit(BatchAxis{columns, 1, across.b, 1}, down, rows, a, b, output);
  if (across.c == 1 && across.a == 0 && across.b == 1)
    return visit(BatchAxis{columns, 0, 1, 1}, down, rows, a, b, output);
  constexpr Index kPiece = 256;
  std::array<std::byte, kPiece> first, second;
  const auto bytes = [](auto* start) { return reinterpret_cast<const std::byte*>(start); };
  auto* own = reinterpret_cast<uint8_t*>(first.data());
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; j += kPiece) {
      const Index count = std::min(kPiece, columns - j);
      const Offsets at = advanced(advanced({}, down, i), across, j);
      move_row(bytes(a + at.a), across.a, first.data(), 1, count, 1);
      move_row(bytes(b + at.b), across.b, second.data(), 1, count, 1);
      visit(BatchAxis{count, 1, 1, 1}, down, 1, own, reinterpret_cast<uint8_t*>(second.data()),
            own);
      move_row(first.data(), 1, reinterpret_cast<std::byte*>(output + at.c), across.c, count, 1);
    }
  }
}

ByteOperand operand_of(const lw_tensor& tensor, const lw_encoding& encoding, double scale) {
  return {static_cast<const uint8_t*>(tensor.data), 0, false, rounding_of(encoding),
          to_steps(scale)};
}

}  // namespace

LookupTable activation_table(const Kernels& kernels, const Epilogue& epilogue,
                             const lw_encoding& input, const lw_encoding& output) {
  LookupTable table;
  std::array<float, LW_TABLE_BYTES> values;
  std::iota(table.begin(), table.end(), uint8_t{0});
  kernels.convert->dequantize(table.data(), LW_TABLE_BYTES, input.scale, rounding_of(input),
                              values.data());
  if (const ActivateFn activate = epilogue.clamps ? kernels.activation->clamp : epilogue.activate)
    activate(values.data(), values.data(), LW_TABLE_BYTES, epilogue.parameters[0],
             epilogue.parameters[1]);
  kernels.convert->quantize(values.data(), LW_TABLE_BYTES, output.scale, rounding_of(output),
                            table.data());
  return table;
}

LookupJob::LookupJob(const Machine& machine, const StridedLoops& loops, const lw_lookup_desc& desc)
    : StridedJob(loops), kernels_(*machine.kernels.bytes), desc_(desc) {
  kernel_ = "lookup";
  loops_.simplify(0);
  cut(machine, Cut::kAnywhere, kStreamingCost, kUnitBytes);
}

void LookupJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  const auto* table = static_cast<const uint8_t*>(desc_.table);
  in_plain_rows(
      loops_, static_cast<const uint8_t*>(desc_.input.data) + start.a, table,
      static_cast<uint8_t*>(desc_.output.data) + start.c, rows, columns.count,
      [&](const BatchAxis& across, const BatchAxis& down, Index count, const uint8_t* input,
          const uint8_t* /*b*/, uint8_t* output) {
        kernels_.lookup(table, {input, down.a}, {count, across.count, {output, down.c}, {}});
      });
}

ByteBinaryJob::ByteBinaryJob(const Machine& machine, const StridedLoops& loops,
                             const lw_binary_bytes_desc& desc)
    : StridedJob(loops) {
  const bool multiplies = desc.kind == LW_BINARY_MULTIPLY;
  kernel_ = "binary-bytes";
  combine_ = multiplies ? machine.kernels.bytes->multiply : machine.kernels.bytes->add;
  const double unit = desc.output_encoding.scale;
  const double a = desc.a_encoding.scale;
  const double b = desc.b_encoding.scale;
  a_ = operand_of(desc.a, desc.a_encoding, (multiplies ? a * b : a) / unit);
  b_ = operand_of(desc.b, desc.b_encoding,
                  (multiplies                        ? a * b
                   : desc.kind == LW_BINARY_SUBTRACT ? -b
                                                     : b) /
                      unit);
  Epilogue epilogue;
  set_activation(desc.activation, *machine.kernels.activation, epilogue);
  outputs_ = {0,
              0,
              {static_cast<uint8_t*>(desc.output.data), 0},
              clamped_rounding(desc.output_encoding, epilogue)};
  loops_.simplify(0);
  cut(machine, Cut::kAnywhere, 2 * kStreamingCost, kUnitBytes);
}

void ByteBinaryJob::run_rectangle(const Offsets& start, Index rows, Range columns) const {
  in_plain_rows(
      loops_, a_.start + start.a, b_.start + start.b, outputs_.at.start + start.c, rows,
      columns.count,
      [&](const BatchAxis& across, const BatchAxis& down, Index count, const uint8_t* first,
          const uint8_t* second, uint8_t* output) {
        const ByteOperand a{first, down.a, across.a == 0, a_.rounding, a_.scale};
        const ByteOperand b{second, down.b, across.b == 0, b_.rounding, b_.scale};
        const ByteResults outputs{count, across.count, {output, down.c}, outputs_.rounding};
        combine_(a, b, outputs);
      });
}

}  // namespace lw
