#include "adapters/ggml/threads.h"

#include <ggml-backend.h>
#include <omp.h>

#include <exception>
#include <string_view>

namespace lanewise::ggml {
namespace {

void parallel_for(void* threads, int64_t count, lw_task_fn task, void* data) {
#pragma omp parallel num_threads(*static_cast <int*>(threads))
  for (int64_t i = omp_get_thread_num(); i < count; i += omp_get_num_threads()) task(data, i);
}

Context context_on(int& threads) {
  auto desc = make<lw_context_desc>();
  desc.threads = std::min<int>(threads, LW_MAX_THREADS);
  desc.parallel_for = parallel_for;
  desc.parallel_for_data = &threads;
  return Context(desc);
}

}  // namespace

void require_shared_threads() {
  ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU");
  if (cpu == nullptr) return;
  void* list = ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features");
  if (list == nullptr) return;
  for (auto* each = reinterpret_cast<ggml_backend_get_features_t>(list)(cpu); each->name != nullptr;
       ++each) {
    if (std::string_view(each->name) == "OPENMP") return;
  }
  throw std::runtime_error(
      "this program's ggml was built without OpenMP, whose threads the backend shares. Build it "
      "with -DGGML_OPENMP=ON");
}

Runner::Runner(int threads) : threads_(threads), context_(context_on(threads_)) {}

void Runner::run(const Layer& layer, lw_run_desc desc) {
  const auto try_run = [&] {
    desc.workspace = workspace_.get();
    desc.workspace_size = workspace_size_;
    return lw_layer_run(context_.get(), layer.get(), &desc);
  };
  lw_status status = workspace_ ? try_run() : LW_BUFFER_TOO_SMALL;
  if (status == LW_BUFFER_TOO_SMALL) {
    const size_t size = layer.plan(desc, context_).workspace_size;
    // Left as it comes, so that only the pages that are used count.
    workspace_.reset(new std::byte[size]);
    workspace_size_ = size;
    status = try_run();
  }
  check(status);
}

void share_out(int threads, int64_t count, const std::function<void(int64_t, int)>& task) {
  std::exception_ptr failure;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (int64_t i = 0; i < count; ++i) {
    try {
      task(i, omp_get_thread_num());
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lanewise::ggml
