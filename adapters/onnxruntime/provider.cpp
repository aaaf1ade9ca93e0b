#include "adapters/onnxruntime/provider.h"

#include "adapters/onnxruntime/read_graph.h"

namespace lanewise::onnx {
namespace {

lw_context_desc context_for(const Options& options) {
  auto desc = make<lw_context_desc>();
  desc.isa = options.isa.c_str();
  desc.threads = options.threads;
  desc.flags = options.flushes_to_zero ? LW_CONTEXT_FLUSH_TO_ZERO : 0;
  return desc;
}

// Empty for the main graph. Subgraphs may share even this, which the report allows for.
std::string name_of(Ort::ConstGraph graph) {
  if (graph.GetParentNode() == nullptr) return "";
  std::string name = graph.GetParentNode().GetName() + "/" + graph.GetName();
  for (const Ort::ConstValueInfo& output : graph.GetOutputs()) name += "/" + output.GetName();
  return name;
}

// Any other node with a subgraph is a function, which the engine cannot expand around our parts.
bool is_a_functions_body(Ort::ConstGraph graph) {
  const Ort::ConstNode parent = graph.GetParentNode();
  if (parent == nullptr) return false;
  const std::string type = parent.GetOperatorType();
  return type != "If" && type != "Loop" && type != "Scan";
}

}  // namespace

Provider::Provider(Options options, bool takes_subgraphs)
    : OrtEp{},
      options_(std::move(options)),
      takes_subgraphs_(takes_subgraphs),
      runners_(context_for(options_)) {
  // The engine would only log a failure that came later.
  if (!options_.report.empty()) report_.write(options_.report);
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return guarded([&] {
      std::vector<std::unique_ptr<CompiledPart>> parts(count);
      for (size_t i = 0; i < count; ++i)
        parts[i] = static_cast<Provider*>(self)->compile_part(Ort::ConstGraph(graphs[i]),
                                                              Ort::ConstNode(fused[i]));
      for (size_t i = 0; i < count; ++i) results[i] = parts[i].release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** parts, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<CompiledPart*>(parts[i]);
  };
}

void Provider::claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* claims) {
  if (is_a_functions_body(source)) return;
  const Graph graph = read_graph(source);
  const std::vector<Ort::ConstNode> nodes = source.GetNodes();
  Matches matches =
      takes_subgraphs_ || source.GetParentNode() == nullptr
          ? match_graph(graph)
          : Matches{{}, {graph.nodes.size(), "it is in a subgraph, which needs ONNX Runtime 1.26"}};
  const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION,
                                    .drop_constant_initializers = true};
  const std::vector<std::vector<NodeId>> parts = partition(graph, matches);
  for (const std::vector<NodeId>& part : parts) {
    std::vector<const OrtNode*> members(part.size());
    std::ranges::transform(part, members.begin(),
                           [&](NodeId id) -> const OrtNode* { return nodes[id]; });
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, members.data(),
                                                                        members.size(), &fusion));
  }
  if (options_.report.empty()) return;
  report_.record(name_of(source), graph, matches, parts);
  report_.write(options_.report);
}

std::unique_ptr<CompiledPart> Provider::compile_part(Ort::ConstGraph source, Ort::ConstNode fused) {
  Graph graph = read_graph(source);
  // A part does not show which of its inputs are the model's, but its nodes have passed that test.
  for (Value& value : graph.values) value.is_shape_certain = true;
  return std::make_unique<CompiledPart>(compile(graph, find_values(graph, fused.GetInputs()),
                                                find_values(graph, fused.GetOutputs()), options_),
                                        runners_);
}

}  // namespace lanewise::onnx
