#include "adapters/ggml/products.h"

#include <algorithm>

namespace lanewise::ggml {
namespace {

// With so many matrices for each thread, giving each its own beats sharing every one.
constexpr int kMatricesPerThread = 4;

bool has_float_rows(const ggml_tensor& tensor) {
  return tensor.type == GGML_TYPE_F32 && tensor.nb[0] == sizeof(float);
}

template <class T>
T* row_of(const ggml_tensor& tensor, int64_t i1, int64_t i2, int64_t i3 = 0) {
  const size_t offset = i1 * tensor.nb[1] + i2 * tensor.nb[2] + i3 * tensor.nb[3];
  return reinterpret_cast<T*>(static_cast<std::byte*>(tensor.data) + offset);
}

// The floats from each row to the next, or 0 unless they are the same and leave room for `length`.
template <class Rows, class Member>
int64_t even_stride(Rows rows, Member member, int64_t length) {
  if (rows.size() == 1) return length;
  const int64_t stride = rows[1].*member - rows[0].*member;
  const auto differs = [&](const auto& row, const auto& next) {
    return next.*member - row.*member != stride;
  };
  return stride >= length && std::ranges::adjacent_find(rows, differs) == rows.end() ? stride : 0;
}

}  // namespace

bool is_our_product(const ggml_tensor& node) {
  return (node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID) &&
         is_packable(*node.src[0]) && has_float_rows(*node.src[1]) && has_float_rows(node);
}

// Each matrix serves a run of the input's, along either batch axis.
void Products::list_rows(const ggml_tensor& node) {
  const ggml_tensor& weight = *node.src[0];
  for (int64_t i3 = 0; i3 < node.ne[3]; ++i3) {
    for (int64_t i2 = 0; i2 < node.ne[2]; ++i2) {
      const int64_t matrix =
          i3 / (node.ne[3] / weight.ne[3]) * weight.ne[2] + i2 / (node.ne[2] / weight.ne[2]);
      for (int64_t i1 = 0; i1 < node.ne[1]; ++i1) {
        rows_.push_back(
            {matrix, row_of<float>(*node.src[1], i1, i2, i3), row_of<float>(node, i1, i2, i3)});
      }
    }
  }
}

// A token's slots may share inputs. An expert of -1 gives zeros.
void Products::list_routed_rows(const ggml_tensor& node) {
  const ggml_tensor& input = *node.src[1];
  const ggml_tensor& experts = *node.src[2];
  for (int64_t token = 0; token < experts.ne[1]; ++token) {
    const auto* slots = row_of<std::byte>(experts, token, 0);
    for (int64_t slot = 0; slot < experts.ne[0]; ++slot) {
      const int32_t expert = *reinterpret_cast<const int32_t*>(slots + slot * experts.nb[0]);
      if (expert < -1 || expert >= node.src[0]->ne[2])
        throw std::runtime_error("there is no expert " + std::to_string(expert));
      auto* output = row_of<float>(node, slot, token);
      if (expert == -1) {
        std::fill_n(output, node.ne[0], 0.0F);
      } else {
        rows_.push_back({expert, row_of<float>(input, slot % input.ne[1], token), output});
      }
    }
  }
}

void Products::Worker::multiply(const ggml_tensor& node, const Weight& weight, Rows rows) {
  const int64_t k = node.src[0]->ne[0];
  const int64_t n = node.ne[0];
  auto desc = make<lw_run_desc>();
  desc.batch = std::ssize(rows);
  desc.flags = LW_RUN_COLD_WEIGHTS;
  desc.input = rows[0].input;
  desc.output = rows[0].output;
  desc.input_stride = even_stride(rows, &Row::input, k);
  desc.output_stride = even_stride(rows, &Row::output, n);
  if (desc.input_stride == 0) {
    inputs.clear();
    for (const Row& row : rows) inputs.insert(inputs.end(), row.input, row.input + k);
    desc.input = inputs.data();
  }
  if (desc.output_stride == 0) {
    outputs.resize(std::max(outputs.size(), rows.size() * n));
    desc.output = outputs.data();
  }
  runner.run(weight.matrix(rows[0].matrix), desc);
  for (size_t i = 0; desc.output_stride == 0 && i < rows.size(); ++i)
    std::copy_n(outputs.data() + i * n, n, rows[i].output);
}

void Products::compute(const ggml_tensor& node, const Weight& weight) {
  rows_.clear();
  node.op == GGML_OP_MUL_MAT ? list_rows(node) : list_routed_rows(node);
  if (!std::ranges::is_sorted(rows_, {}, &Row::matrix))
    std::ranges::stable_sort(rows_, {}, &Row::matrix);
  matrices_.clear();
  for (auto first = rows_.begin(); first != rows_.end(); first += std::ssize(matrices_.back()))
    matrices_.emplace_back(first, std::ranges::upper_bound(rows_, first->matrix, {}, &Row::matrix));

  if (threads_ == 1 || std::ssize(matrices_) < int64_t{kMatricesPerThread} * threads_) {
    Worker& team = teams_.try_emplace(threads_, threads_).first->second;
    for (const Rows rows : matrices_) team.multiply(node, weight, rows);
    return;
  }
  while (std::ssize(singles_) < threads_) singles_.emplace_back(1);
  // The largest go first, so that the threads end together.
  std::ranges::sort(matrices_, std::greater(), &Rows::size);
  share_out(threads_, std::ssize(matrices_), [&](int64_t index, int thread) {
    singles_[thread].multiply(node, weight, matrices_[index]);
  });
}

}  // namespace lanewise::ggml
