#include "adapters/onnxruntime/int16.h"

#include <algorithm>

namespace lanewise::onnx {
namespace {

// A smaller dense layer would lose accuracy and gain nothing. Convolutions decide for themselves.
constexpr int64_t kFewestChannels = 32;

void convert(Operation& operation) {
  if (auto* dense = std::get_if<Dense>(&operation.kind)) {
    lw_dense_desc& desc = dense->desc;
    if (desc.quantization.source_format == LW_WEIGHTS_F32 &&
        std::min(desc.input_channels, desc.output_channels) >= kFewestChannels)
      desc.quantization.weight_format = LW_WEIGHTS_S16;
  } else if (auto* conv = std::get_if<Conv>(&operation.kind)) {
    // Weights that come with each run would not repay their conversion.
    if (operation.inputs.size() == 1) conv->desc.quantization.weight_format = LW_WEIGHTS_S16;
  } else if (auto* attention = std::get_if<Attention>(&operation.kind)) {
    attention->compute = LW_COMPUTE_INT16;
  }
}

bool is_projection(const Operation& operation) {
  const auto* dense = std::get_if<Dense>(&operation.kind);
  return dense != nullptr && dense->desc.quantization.weight_format == LW_WEIGHTS_S16 &&
         operation.ending.residual == kNone;
}

bool can_join(const Operation& a, const Operation& b) {
  if (!is_projection(a) || !is_projection(b) || a.inputs != b.inputs) return false;
  const auto& first = std::get<Dense>(a.kind);
  const auto& second = std::get<Dense>(b.kind);
  return first.is_gemm == second.is_gemm && first.desc.input_channels == second.desc.input_channels;
}

void append(std::vector<float>& all, int64_t first, const std::vector<float>& part, int64_t count,
            float otherwise) {
  if (all.empty() && part.empty()) return;
  all.resize(first, otherwise);
  all.insert(all.end(), part.begin(), part.end());
  all.resize(first + count, otherwise);
}

// Adds a projection's columns to `whole`, and returns what is left to do in its place.
std::vector<Operation> join(Operation& whole, const Operation& part, Program& program) {
  auto& dense = std::get<Dense>(whole.kind);
  const lw_dense_desc& desc = dense.parts.emplace_back(std::get<Dense>(part.kind).desc);
  const Columns columns{dense.desc.output_channels, desc.output_channels};
  dense.desc.weight_input_stride = dense.desc.output_channels += columns.count;
  append(whole.ending.scale, columns.first, part.ending.scale, columns.count, 1);
  append(whole.ending.bias, columns.first, part.ending.bias, columns.count, -0.0F);
  whole.name += (whole.name.empty() ? "" : " + ") + part.name;

  std::vector<Operation> rest{{columns, {whole.output}}};
  if (part.ending.activation.kind != LW_ACTIVATION_NONE) {
    rest.back().output = program.add_value();
    rest.push_back({Elementwise{}, {rest.back().output}});
    rest.back().ending.activation = part.ending.activation;
  }
  rest.back().output = part.output;
  rest.back().least_rank = part.least_rank;
  for (Operation& operation : rest) operation.name = part.name;
  return rest;
}

// Projections of one input, such as queries, keys and values, become one layer that converts it
// once. Each column's arithmetic is its own, so the bits stay the same.
void join_projections(Program& program) {
  std::map<ValueId, std::vector<const Operation*>> readers;
  for (const Operation& operation : program.operations) {
    if (is_projection(operation)) readers[operation.inputs[0]].push_back(&operation);
  }
  std::vector<Operation> result;
  std::map<ValueId, size_t> wholes;
  for (const Operation& operation : program.operations) {
    const auto joins = [&](const Operation* other) { return can_join(operation, *other); };
    const ValueId input = is_projection(operation) ? operation.inputs[0] : kNone;
    if (readers[input].size() < 2 || !std::ranges::all_of(readers[input], joins)) {
      result.push_back(operation);
      continue;
    }
    if (wholes.try_emplace(input, result.size()).second) {
      Dense empty = std::get<Dense>(operation.kind);
      empty.desc.output_channels = 0;
      empty.desc.weight_output_stride = 1;
      result.emplace_back(empty, operation.inputs).output = program.add_value();
    }
    std::ranges::move(join(result[wholes[input]], operation, program), std::back_inserter(result));
  }
  program.operations = std::move(result);
}

}  // namespace

void use_int16(Program& program) {
  std::ranges::for_each(program.operations, convert);
  join_projections(program);
}

}  // namespace lanewise::onnx
