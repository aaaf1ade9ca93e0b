#include <map>

#include "bench/peers/peers.h"

namespace lanewise::bench {

std::vector<std::string> peer_environment(const std::string& isa, int64_t threads) {
  const std::vector<std::string> arm = {"ONEDNN_MAX_CPU_ISA=ADVANCED_SIMD", "OPENBLAS_CORETYPE"};
  const std::map<std::string, std::vector<std::string>> caps = {
      {"sse42",
       {"ONEDNN_MAX_CPU_ISA=SSE41", "OPENBLAS_CORETYPE=Nehalem", "MKL_ENABLE_INSTRUCTIONS=SSE4_2"}},
      {"avx2",
       {"ONEDNN_MAX_CPU_ISA=AVX2", "OPENBLAS_CORETYPE=Haswell", "MKL_ENABLE_INSTRUCTIONS=AVX2"}},
      {"avx2vnni",
       {"ONEDNN_MAX_CPU_ISA=AVX2_VNNI", "OPENBLAS_CORETYPE=Haswell",
        "MKL_ENABLE_INSTRUCTIONS=AVX2_E1"}},
      {"avx512",
       {"ONEDNN_MAX_CPU_ISA=AVX512_CORE", "OPENBLAS_CORETYPE=SkylakeX",
        "MKL_ENABLE_INSTRUCTIONS=AVX512"}},
      {"avx512vnni",
       {"ONEDNN_MAX_CPU_ISA=AVX512_CORE_BF16", "OPENBLAS_CORETYPE=SkylakeX",
        "MKL_ENABLE_INSTRUCTIONS=AVX512_E1"}},
      {"neon", arm},
      {"neondot", arm},
      {"neoni8mm", arm}};
  if (!caps.contains(isa)) throw std::runtime_error("the peers cannot be capped to " + isa);
  std::vector<std::string> variables = caps.at(isa);
  for (const char* name : {"OMP_NUM_THREADS=", "OPENBLAS_NUM_THREADS=", "MKL_NUM_THREADS="}) {
    variables.push_back(name + std::to_string(threads));
  }
  // Workers spin for about a millisecond: across the calls of a slice, but not into the next slice.
  variables.insert(
      variables.end(),
      {"GOMP_SPINCOUNT=30000", "KMP_BLOCKTIME=1", "OPENBLAS_THREAD_TIMEOUT=21", "OPENBLAS_L2_SIZE",
       threads == 1 ? "MKL_THREADING_LAYER=SEQUENTIAL" : "MKL_THREADING_LAYER=GNU"});
  return variables;
}

}  // namespace lanewise::bench
