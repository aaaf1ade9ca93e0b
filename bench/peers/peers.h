// The peers. Each fixes its instruction set and threads once for the whole process, from the
// variables that peer_environment() gives.
#pragma once

#include "bench/peer.h"

namespace lanewise::bench {

// As "NAME=value", or "NAME" for one to remove.
std::vector<std::string> peer_environment(const std::string& isa, int64_t threads);

// Each adds what is installed and can run as `isa`.
void add_blas_peers(const std::string& isa, Peers& peers);
void add_onednn(const std::string& isa, Peers& peers);
void add_onnxruntime(const std::string& isa, int64_t threads, Peers& peers);
void add_xsimd(const std::string& isa, Peers& peers);

// A contender whose `run` writes to the float* that it is given.
template <class Run>
Contender writing_contender(std::string kernel, const reference::Problem& problem, Run run) {
  const auto output = std::make_shared<reference::Tensor>(problem.initial_output());
  return {std::move(kernel), [run, data = output->data()] { run(data); },
          [output] { return *output; }};
}

}  // namespace lanewise::bench
