// OpenBLAS and MKL. They export the same names, so each is loaded on its own.
#include <dlfcn.h>

#include <regex>

#include "bench/peers/peers.h"
#include "reference/matmul_problem.h"

namespace lanewise::bench {
namespace {

using reference::MatmulProblem;

constexpr int kRowMajor = 101;
constexpr int transposition(bool is_transposed) { return is_transposed ? 112 : 111; }

class Library {
 public:
  explicit Library(const std::string& file) {
    const std::string prefix = LW_PEERS_PREFIX;  // NOLINT(readability-redundant-string-init)
    handle_ =
        dlopen((prefix.empty() ? file : prefix + "/lib/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
  }

  bool is_loaded() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) throw std::runtime_error(std::string("a peer lacks ") + name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

// A problem in the terms of CBLAS.
struct Call {
  explicit Call(const MatmulProblem& problem)
      : m(static_cast<int>(problem.shape.m)),
        n(static_cast<int>(problem.shape.n)),
        k(static_cast<int>(problem.shape.k)),
        transposes_a(problem.shape.transpose_a),
        transposes_b(problem.shape.transpose_b),
        lda(transposes_a ? m : k),
        ldb(transposes_b ? k : n),
        matrices(problem.shape.matrices()),
        a(problem.a.data()),
        b(problem.b.data()) {}

  // Makes a function of C that calls multiply(a, b, c) for each matrix of the batch.
  template <class Multiply>
  auto over_batch(Multiply multiply) const {
    return [*this, multiply](float* c) {
      for (int64_t i = 0; i < matrices; ++i) multiply(a + i * m * k, b + i * k * n, c + i * m * n);
    };
  }

  int m, n, k;
  bool transposes_a, transposes_b;
  int lda, ldb;
  int64_t matrices;
  const float* a;
  const float* b;
};

class Blas : public Peer {
 public:
  Blas(std::string name, std::string version, const Library& library)
      : library_(library), name_(std::move(name)), version_(std::move(version)) {}

  std::string name() const override { return name_; }
  std::string version() const override { return version_; }

  std::vector<Contender> prepare(const reference::Problem& problem) const override {
    const auto* matmul = dynamic_cast<const MatmulProblem*>(&problem);
    return matmul == nullptr ? std::vector<Contender>() : ways(problem, Call(*matmul));
  }

 protected:
  virtual std::vector<Contender> ways(const reference::Problem& problem, const Call& call) const {
    auto* gemm = library_.find<void(int, int, int, int, int, int, float, const float*, int,
                                    const float*, int, float, float*, int)>("cblas_sgemm");
    auto* gemv = library_.find<void(int, int, int, int, float, const float*, int, const float*, int,
                                    float, float*, int)>("cblas_sgemv");
    const auto by_gemm = [=](const float* a, const float* b, float* c) {
      gemm(kRowMajor, transposition(call.transposes_a), transposition(call.transposes_b), call.m,
           call.n, call.k, 1, a, call.lda, b, call.ldb, 0, c, call.n);
    };
    const auto by_gemv = [=](const float* a, const float* b, float* c) {
      const bool uses_a = call.n == 1;
      const bool is_transposed = uses_a ? call.transposes_a : !call.transposes_b;
      const int length = uses_a ? call.m : call.n;
      const int columns = is_transposed ? length : call.k;
      gemv(kRowMajor, transposition(is_transposed), is_transposed ? call.k : length, columns, 1,
           uses_a ? a : b, columns, uses_a ? b : a, 1, 0, c, 1);
    };
    std::vector<Contender> found = {writing_contender("sgemm", problem, call.over_batch(by_gemm))};
    if (call.m == 1 || call.n == 1)
      found.push_back(writing_contender("sgemv", problem, call.over_batch(by_gemv)));
    return found;
  }

  Library library_;

 private:
  std::string name_;
  std::string version_;
};

// Also offers the code that it generates for one shape, ahead of the timing.
class Mkl final : public Blas {
 public:
  using Blas::Blas;

 private:
  std::vector<Contender> ways(const reference::Problem& problem, const Call& call) const override {
    using Kernel = void(void*, const float*, const float*, float*);
    void* handle = nullptr;
    const int status =
        library_.find<int(void**, int, int, int, int, int, int, float, int, int, float, int)>(
            "mkl_cblas_jit_create_sgemm")(&handle, kRowMajor, transposition(call.transposes_a),
                                          transposition(call.transposes_b), call.m, call.n, call.k,
                                          1, call.lda, call.ldb, 0, call.n);
    const std::shared_ptr<void> jitter(handle, library_.find<int(void*)>("mkl_jit_destroy"));
    std::vector<Contender> found = Blas::ways(problem, call);
    constexpr int kJitError = 2;
    if (status == kJitError) return found;
    Kernel* kernel = library_.find<Kernel*(void*)>("mkl_jit_get_sgemm_ptr")(handle);
    const auto by_jit = [jitter, kernel](const float* a, const float* b, float* c) {
      kernel(jitter.get(), a, b, c);
    };
    found.push_back(writing_contender("jit", problem, call.over_batch(by_jit)));
    return found;
  }
};

// On other makers' CPUs, MKL ignores its cap and runs AVX2 kernels.
bool mkl_keeps_within([[maybe_unused]] const std::string& isa) {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel") || isa != "sse42";
#else
  return false;
#endif
}

std::string version_in(const std::string& text) {
  std::smatch match;
  return std::regex_search(text, match, std::regex(R"(\d+(\.\d+)+)")) ? match.str() : "unknown";
}

}  // namespace

void add_blas_peers(const std::string& isa, Peers& peers) {
  if (const Library openblas("libopenblas.so.0"); openblas.is_loaded()) {
    const std::string config = openblas.find<char*()>("openblas_get_config")();
    peers.push_back(std::make_unique<Blas>("OpenBLAS", version_in(config), openblas));
  }
  if (const Library mkl("libmkl_rt.so"); mkl.is_loaded() && mkl_keeps_within(isa)) {
    char text[256] = "";
    mkl.find<void(char*, int)>("MKL_Get_Version_String")(text, sizeof text - 1);
    peers.push_back(std::make_unique<Mkl>("MKL", version_in(text), mkl));
  }
}

}  // namespace lanewise::bench
