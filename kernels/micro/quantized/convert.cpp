#define LW_MAY_STAY_ROLLED
#include "kernels/micro/quantized/copy_bytes.h"
#include "kernels/micro/quantized/finish.h"

namespace lw {

extern constinit const ConvertKernels LW_TIER_SYMBOL(convert) = {
    .quantize = quantize,
    .dequantize = dequantize,
    .find_range = find_range,
    .quantize_rows = quantize_rows,
    .copy_bytes = copy_bytes,
    .join_pieces = join_pieces,
    .interleave = interleave,
    .finish_floats = finish_floats,
    .finish_integers = finish_integers,
    .requantize = requantize,
    .correct = correct,
    .move_zero_point = move_zero_point,
    .rescale = rescale,
};

}  // namespace lw
