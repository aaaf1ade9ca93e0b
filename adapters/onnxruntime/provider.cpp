#include "adapters/onnxruntime/provider.h"

#include "adapters/onnxruntime/context_node.h"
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

// The engine leaves these out of a compiled model, and then finds it invalid.
bool has_weights_in_a_subgraph(const Graph& graph, bool is_subgraph) {
  constexpr int64_t kMostInlineBytes = 127;
  const auto captures_one = [&](const Node& node) {
    return std::ranges::any_of(node.captured,
                               [&](ValueId id) { return graph.values[id].is_constant; });
  };
  const auto is_large = [](const Value& value) {
    return value.count() * bytes_of(value.type) > kMostInlineBytes;
  };
  return is_subgraph ? std::ranges::any_of(graph.values, is_large)
                     : std::ranges::any_of(graph.nodes, captures_one);
}

}  // namespace

Provider::Provider(Options options, const OrtLogger* logger, bool takes_subgraphs)
    : OrtEp{},
      options_(std::move(options)),
      logger_(logger),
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
               OrtNodeComputeInfo** results, OrtNode** context_nodes) noexcept {
    return guarded([&] {
      static_cast<Provider*>(self)->compile({graphs, count}, fused, results, context_nodes);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** parts, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<CompiledPart*>(parts[i]);
  };
}

Claims Provider::choose(Graph& graph, bool is_subgraph) const {
  for (Node& node : graph.nodes) {
    const std::string_view bare_type = std::string_view(node.type).substr(node.type.rfind('.') + 1);
    if (!node.provider.empty()) continue;
    if (options_.excluded.contains(node.name) || options_.excluded.contains(node.type) ||
        options_.excluded.contains(bare_type))
      node.obstacle = "the option exclude names it";
    if (is_subgraph && !takes_subgraphs_)
      node.obstacle = "it is in a subgraph, which needs ONNX Runtime 1.26";
    if (is_subgraph && options_.saves_context)
      node.obstacle = "it is in a subgraph, which the engine cannot save compiled";
  }
  Claims claims = partition(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!is_our_context_node(graph.nodes[id])) continue;
    claims.parts.push_back({id});
    claims.refusals[id].clear();
  }
  return claims;
}

void Provider::claim(Ort::ConstGraph source, OrtEpGraphSupportInfo* support) {
  if (is_a_functions_body(source)) return;
  Graph graph = read_graph(source);
  const std::vector<Ort::ConstNode> nodes = source.GetNodes();
  const bool is_subgraph = source.GetParentNode() != nullptr;
  const Claims claims = choose(graph, is_subgraph);
  has_inner_weights_ = has_inner_weights_ || has_weights_in_a_subgraph(graph, is_subgraph);
  for (const std::vector<NodeId>& part : claims.parts) {
    // Compiling turns an input's default into a constant, which the part still reads as an input.
    const OrtNodeFusionOptions fusion{
        .ort_version_supported = ORT_API_VERSION,
        .drop_constant_initializers = !is_our_context_node(graph.nodes[part[0]])};
    std::vector<const OrtNode*> members(part.size());
    std::ranges::transform(part, members.begin(),
                           [&](NodeId id) -> const OrtNode* { return nodes[id]; });
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, members.data(),
                                                                        members.size(), &fusion));
    has_answered_ = true;
  }
  if (!options_.report.empty()) {
    report_.record(name_of(source), graph, claims);
    report_.write(options_.report);
  } else if (!is_subgraph && !std::exchange(has_answered_, true)) {
    warn_of_nothing_taken(graph, claims);
  }
}

void Provider::warn_of_nothing_taken(const Graph& graph, const Claims& claims) const {
  if (graph.nodes.empty()) return;
  const std::string message = "Lanewise took none of this model's nodes. The first, " +
                              escaped(graph.nodes[0].name) + ", is left since " +
                              escaped(claims.refusals[0]) + ". Its option report lists them all.";
  Ort::ThrowOnError(Ort::GetApi().Logger_LogMessage(logger_, ORT_LOGGING_LEVEL_WARNING,
                                                    message.c_str(), ORT_FILE, __LINE__, __func__));
}

void Provider::compile(std::span<const OrtGraph*> sources, const OrtNode** fused,
                       OrtNodeComputeInfo** results, OrtNode** context_nodes) {
  require(!options_.saves_context || !has_inner_weights_,
          "ONNX Runtime cannot save a compiled model whose If, Loop or Scan reads weights; open it "
          "without ep.context_enable");
  std::vector<std::unique_ptr<CompiledPart>> parts;
  std::vector<Ort::Node> saved;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Ort::ConstGraph source(sources[i]);
    const Ort::ConstNode node(fused[i]);
    parts.push_back(compile_part(source, node));
    if (options_.saves_context)
      saved.push_back(
          make_context_node(parts.back()->program().graph, node, model_path(source), options_));
  }
  for (size_t i = 0; i < parts.size(); ++i) results[i] = parts[i].release();
  for (size_t i = 0; i < saved.size(); ++i) context_nodes[i] = saved[i].release();
}

std::unique_ptr<CompiledPart> Provider::compile_part(Ort::ConstGraph source, Ort::ConstNode fused) {
  Graph part = read_graph(source);
  part.inputs = find_values(part, fused.GetInputs());
  part.outputs = find_values(part, fused.GetOutputs());
  if (part.nodes[0].type == "com.microsoft.EPContext") {
    auto loaded = std::make_unique<CompiledPart>(
        [&] { return load_context_node(part, model_path(source), options_); }, runners_);
    loaded->program();  // The engine would only log a failure that came later.
    return loaded;
  }
  // A part does not show which of its inputs are the model's, but its nodes have passed that test.
  for (Value& value : part.values) value.is_shape_certain = true;
  part.is_part = true;
  part.is_int16 = options_.is_int16;
  rewrite(part);
  auto make = [part = std::move(part), algorithm = options_.algorithm]() mutable {
    pack(part, algorithm);
    return std::move(part);
  };
  return std::make_unique<CompiledPart>(std::move(make), runners_);
}

}  // namespace lanewise::onnx
