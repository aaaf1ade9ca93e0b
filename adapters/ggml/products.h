// MUL_MAT and MUL_MAT_ID. Each sends every row of its input to one of a weight's matrices, so both
// are a list of rows, sorted by matrix.
#pragma once

#include <deque>
#include <map>

#include "adapters/ggml/threads.h"
#include "adapters/ggml/weight.h"

namespace lanewise::ggml {

// By types and shapes alone, wherever its tensors lie.
bool is_our_product(const ggml_tensor& node);

class Products {
 public:
  void set_threads(int threads) { threads_ = std::max(threads, 1); }
  void compute(const ggml_tensor& node, const Weight& weight);

 private:
  struct Row {
    int64_t matrix;
    const float* input;
    float* output;
  };
  using Rows = std::span<const Row>;

  // One matrix at a time.
  struct Worker {
    explicit Worker(int threads) : runner(threads) {}
    void multiply(const ggml_tensor& node, const Weight& weight, Rows rows);

    Runner runner;
    std::vector<float> inputs, outputs;  // For rows that are not evenly spaced.
  };

  void list_rows(const ggml_tensor& node);
  void list_routed_rows(const ggml_tensor& node);

  int threads_ = GGML_DEFAULT_N_THREADS;
  std::vector<Row> rows_;
  std::vector<Rows> matrices_;
  std::map<int, Worker> teams_;  // By their threads: prompts may have more than tokens do.
  std::deque<Worker> singles_;   // One for each thread.
};

}  // namespace lanewise::ggml
