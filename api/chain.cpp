#include "kernels/ops/chain/chain.h"

#include "api/checked_run.h"
#include "api/diagnostics/observed_call.h"
#include "api/diagnostics/text.h"
#include "api/entry.h"
#include "api/layer_handle.h"
#include "kernels/ops/chain/chain_job.h"
#include "kernels/ops/layer_job.h"

namespace lw {
namespace {

using Layers = std::span<const lw_layer* const>;

lw_status check_layers(const lw_layer* const* layers, Index count) {
  LW_TRY(check_range("count", count, 1, LW_MAX_CHAIN_LAYERS));
  LW_REQUIRE(layers != nullptr, "layers is null");
  int rank = 0;
  for (int i = 0; i < count; ++i) {
    LW_REQUIRE(layers[i] != nullptr, "layers[%d] is null", i);
    const Layer& layer = *layers[i]->packed;
    LW_REQUIRE(rank == 0 || layer.rank == 0 || layer.rank == rank,
               "layers[%d] has rank %d, but an earlier one has rank %d", i, layer.rank, rank);
    rank = std::max(rank, layer.rank);
    if (i == 0) continue;
    const Layer& before = *layers[i - 1]->packed;
    LW_REQUIRE(layer.input_channels == before.output_channels,
               "layers[%d] takes %" PRId64 " channels, but the one before it gives %" PRId64, i,
               layer.input_channels, before.output_channels);
    LW_REQUIRE(layer.input.type == before.output.type,
               "layers[%d] takes elements of LW_TYPE_* %d, but the one before it gives %d", i,
               layer.input.type, before.output.type);
  }
  return LW_OK;
}

class CheckedChain {
 public:
  explicit CheckedChain(Layers layers)
      : layers_(layers), runs_(blank_runs(std::make_index_sequence<kMaxChainLayers>())) {}

  lw_status read(const lw_run_desc& desc, const Machine& machine, bool checks_pointers) {
    chain_ = {std::span(runs_).first(layers_.size()), desc.batch, 0, {1, 1, 1}};
    for (const LayerRun& run : chain_.runs) chain_.rank = std::max(chain_.rank, run.layer.rank);
    LW_TRY(check_range("batch", desc.batch, 0));
    LW_TRY(check_unused("input_size", desc.input_size, chain_.rank, "the layers' rank"));
    for (int i = 0; i < chain_.rank; ++i) {
      LW_TRY(check_entry("input_size", desc.input_size, i, 1));
      chain_.input_size[kAxes - chain_.rank + i] = size_[i] = desc.input_size[i];
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      const lw_status status = read_layer(i, desc, machine);
      if (status != LW_OK) return place_the_error(status, i);
    }
    for (int i = 0; i < kAxes; ++i) {
      LW_REQUIRE(desc.output_size[i] == 0 || desc.output_size[i] == size_[i],
                 "output_size[%d] is %" PRId64 ", but this input gives %" PRId64, i,
                 desc.output_size[i], size_[i]);
    }
    LW_TRY(check_memory(desc, chain_.runs.front(), chain_.runs.back(), checks_pointers));
    LW_REQUIRE(tensor_bytes() <= kMaxElements, "a tensor between the layers is too large");
    return LW_OK;
  }

  const Chain& chain() const { return chain_; }
  const Sizes& output_size() const { return size_; }
  // Of the tensors between the layers, when those run one by one.
  Index tensor_bytes() const { return bytes_[0] + bytes_[1]; }

  lw_status run_one_by_one(const lw_context& context, Workspace workspace) {
    const auto room = static_cast<size_t>(tensor_bytes() + kCacheLine);
    Memory own;
    void* start = workspace.memory;
    if (workspace.size >= room) {
      workspace = {static_cast<std::byte*>(start) + room, workspace.size - room};
    } else {
      own = allocate(static_cast<Index>(room));
      if (!own) return fail(LW_OUT_OF_MEMORY, "no memory for %zu bytes of workspace", room);
      start = own.get();
      workspace = {};
    }
    size_t space = room;
    auto* tensors = static_cast<std::byte*>(std::align(kCacheLine, tensor_bytes(), start, space));
    for (size_t i = 0; i < layers_.size(); ++i) {
      LayerRun& run = runs_[i];
      if (i > 0) run.input = runs_[i - 1].output;
      if (i + 1 < layers_.size()) run.output = tensors + (i % 2 == 0 ? 0 : bytes_[0]);
      lw_status status = LW_OK;
      with_layer_job(context.machine, run, [&](const Job& job) {
        status = execute_call(context, job, workspace, [&] { return describe_call(run); });
      });
      LW_TRY(status);
    }
    return LW_OK;
  }

  // Of the widest of its layers. Its workspace is what a run needs, or else what a plan gives.
  void plan_one_by_one(const Machine& machine, bool is_exact, lw_plan& plan) const {
    plan = {};
    plan.kernel = "layers";
    for (const LayerRun& run : chain_.runs) {
      with_layer_job(machine, run, [&](const Job& job) {
        lw_plan own{};
        describe(job, own);
        if (!is_exact) {
          own.workspace_size =
              workspace_for(machine.threads, most_scratch_bytes(machine, run, job.scratch_bytes()));
        }
        plan.workspace_size = std::max(plan.workspace_size, own.workspace_size);
        plan.threads = std::max(plan.threads, own.threads);
        plan.units = std::max(plan.units, own.units);
      });
    }
    plan.workspace_size += static_cast<size_t>(tensor_bytes() + kCacheLine);
  }

 private:
  template <size_t... kIndex>
  std::array<LayerRun, kMaxChainLayers> blank_runs(std::index_sequence<kIndex...> /*all*/) const {
    return {LayerRun{*layers_[std::min(kIndex, layers_.size() - 1)]->packed}...};
  }

  lw_status read_layer(size_t index, const lw_run_desc& whole, const Machine& machine) {
    LayerRun& run = runs_[index];
    const Layer& layer = run.layer;
    lw_run_desc desc = whole;
    for (int i = 0; i < kAxes; ++i) {
      desc.input_size[i] = layer.rank == 0 ? 0 : size_[i];
      desc.output_size[i] = 0;
      if (layer.rank == 0 && i < chain_.rank) desc.batch = product(desc.batch, size_[i]);
    }
    LW_REQUIRE(desc.batch <= kMaxElements,
               "batch and input_size are too large: their product overflows");
    if (index > 0) {
      desc.input = desc.input_encoding = nullptr;
      desc.input_channels = 0;
      desc.input_stride = runs_[index - 1].output_stride;
    }
    const bool is_last = index + 1 == layers_.size();
    if (!is_last) {
      desc.residual = desc.output = nullptr;
      desc.output_channels = desc.residual_stride = 0;
      desc.output_stride = stride_between(layer, runs_[index + 1].layer);
    }
    LW_TRY(read_run(desc, machine, run));
    for (int i = 0; i < layer.rank; ++i) size_[i] = run.axes[kAxes - layer.rank + i].output;
    if (is_last) return LW_OK;
    const Index bytes = product(run.output_pixels(), output_pixel_bytes(run));
    bytes_[index % 2] = std::max(bytes_[index % 2], round_up(bytes, kCacheLine));
    return LW_OK;
  }

  [[gnu::cold]] lw_status place_the_error(lw_status status, size_t index) const {
    char line[kLineRoom];
    Text(line).add("%s, at layers[%zu]", lw_last_error(), index);
    return name_the_layer(fail(status, "%s", line), runs_[index].layer);
  }

  Layers layers_;
  std::array<LayerRun, kMaxChainLayers> runs_;
  Chain chain_ = {};
  Sizes size_ = {};                  // As in a descriptor: that of the latest layer's output.
  std::array<Index, 2> bytes_ = {};  // The tensors take turns in two places.
};

lw_status run_chain(const lw_context& context, CheckedChain& checked, Workspace workspace) {
  LW_TRY(check_workspace(workspace, 0));
  const Chain& chain = checked.chain();
  // A finite check must see every layer's output.
  const bool is_examined = is_observed(context) && tensors_are_examined();
  if (ChainJob::applies(chain) && !is_examined) {
    const ChainJob job(context.machine, chain);
    if (job.pays())
      return execute_call(context, job, workspace, [&] { return describe_call(chain.runs); });
  }
  if (workspace.memory != nullptr) {
    lw_plan plan{};
    checked.plan_one_by_one(context.machine, true, plan);
    if (!is_examined) LW_TRY(check_workspace(workspace, plan.workspace_size));
    if (workspace.size < plan.workspace_size) workspace = {};
  }
  return checked.run_one_by_one(context, workspace);
}

void plan_chain(const Machine& machine, const CheckedChain& checked, lw_plan& plan) {
  if (!ChainJob::applies(checked.chain())) return checked.plan_one_by_one(machine, false, plan);
  const ChainJob job(machine, checked.chain());
  job.pays() ? describe(job, plan) : checked.plan_one_by_one(machine, true, plan);
  plan.workspace_size = workspace_for(machine.threads, job.most_scratch_bytes() + 2 * kCacheLine);
}

}  // namespace
}  // namespace lw

lw_status lw_chain_run(const lw_context* context, const lw_layer* const* layers, int64_t count,
                       const lw_run_desc* run) {
  using namespace lw;
  Entry<lw_run_desc> entry;
  LW_TRY(check_layers(layers, count));
  LW_TRY(entry.read(context, "run", run));
  CheckedChain checked(Layers(layers, count));
  LW_TRY(checked.read(*run, context->machine, true));
  return run_chain(*context, checked, {run->workspace, run->workspace_size});
}

lw_status lw_chain_plan(const lw_context* context, const lw_layer* const* layers, int64_t count,
                        const lw_run_desc* run, lw_plan* plan) {
  using namespace lw;
  Result<lw_plan> result;
  LW_TRY(result.open("plan", plan));
  Entry<lw_run_desc> entry;
  LW_TRY(check_layers(layers, count));
  LW_TRY(entry.read(context, "run", run));
  CheckedChain checked(Layers(layers, count));
  LW_TRY(checked.read(*run, context->machine, false));
  plan_chain(context->machine, checked, *result);
  std::ranges::copy(checked.output_size(), result->output_size);
  return result.commit();
}
