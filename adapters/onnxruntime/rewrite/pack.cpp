// Packs the layers' weights, all in one block of memory.
#include "adapters/onnxruntime/memory.h"
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/rewrite/rewrite.h"
#include "adapters/onnxruntime/run/calls.h"

namespace lanewise::onnx {
namespace {

// A node's descriptor, and all that it points to.
class Source {
 public:
  // Only one that `reads` has its weights.
  Source(const Graph& graph, const Node& node, int64_t algorithm, bool reads)
      : graph_(graph),
        node_(node),
        reads_(reads),
        scale_(node.floats("scale")),
        bias_(node.floats("bias")) {
    if (node.type == kDense) {
      desc = completed(dense());
      return;
    }
    lw_conv_desc conv = describe_conv(node);
    conv.algorithm = algorithm;
    conv.weights = floats(kWeights);
    desc = completed(conv);
  }

  std::variant<lw_dense_desc, lw_conv_desc> desc;

 private:
  const Value& value(size_t input) const { return graph_.values[node_.inputs[input]]; }

  const float* floats(size_t input) {
    widened_ = value(input);
    if (reads_ && widened_.type != Type::kFloat) widened_.convert(Type::kFloat);
    return static_cast<const float*>(widened_.data);
  }

  template <class Desc>
  Desc completed(Desc own) const {
    own.name = layer_name(node_.name);
    own.scale = scale_.empty() ? nullptr : scale_.data();
    own.bias = bias_.empty() ? nullptr : bias_.data();
    own.activation = node_.activation();
    if (node_.integer("is_int16") != 0) own.quantization.weight_format = LW_WEIGHTS_S16;
    return own;
  }

  // [K, N].
  Tensor matrix(int64_t which) const {
    const Value& weights = value(kWeights + which);
    const Tensor stored =
        Tensor::dense(weights.data, weights.type, weights.declared().from(weights.rank() - 2));
    return node_.integers("transB")[which] != 0 ? stored.swapped() : stored;
  }

  Tensor joined_matrices() {
    joined_ = Memory(reads_ ? node_.integer("K") * node_.integer("N") * bytes_of(Type::kFloat) : 0);
    Tensor all =
        Tensor::dense(joined_.data(), Type::kFloat, {node_.integer("K"), node_.integer("N")});
    Run run{Context()};
    for (int64_t i = 0, first = 0; reads_ && first < all.sizes[1]; first += matrix(i++).sizes[1])
      copy(run, matrix(i), all.sliced(1, first, matrix(i).sizes[1]));
    return all;
  }

  lw_dense_desc dense() {
    lw_dense_desc own = describe_dense(node_);
    lw_quantization& format = own.quantization;
    if (format.source_format == LW_WEIGHTS_NBITS4) {
      own.weights = value(kWeights).data;
      format.weight_scales = floats(kWeights + 1);
      if (node_.input(kWeights + 2) != kNone) format.weight_zero_points = value(kWeights + 2).data;
      return own;
    }
    const Tensor weights = node_.integers("transB").size() > 1 ? joined_matrices() : matrix(0);
    own.weights = weights.data;
    own.weight_input_stride = std::max<int64_t>(weights.strides[0], 1);
    own.weight_output_stride = std::max<int64_t>(weights.strides[1], 1);
    if (weights.type == Type::kHalf) format.source_format = LW_WEIGHTS_F16;
    return own;
  }

  const Graph& graph_;
  const Node& node_;
  const bool reads_;
  const Floats scale_, bias_;
  Value widened_;
  Memory joined_;
};

std::vector<ValueId> weights_of(const Node& node) {
  return {node.inputs.begin() + kWeights, node.inputs.end()};
}

}  // namespace

void pack_layers(Graph& graph, int64_t conv_algorithm) {
  // Nodes with the same weights and the same ending share a layer.
  std::vector<Node> firsts;
  std::multimap<std::vector<ValueId>, size_t> by_weights;
  Sizes starts{0};
  for (Node& node : graph.nodes) {
    if (!is_layer(node) || node.input(kWeights) == kNone) continue;
    const auto [begin, end] = by_weights.equal_range(weights_of(node));
    const auto same = std::find_if(begin, end, [&](const auto& other) {
      return firsts[other.second].attributes == node.attributes;
    });
    const size_t index = same == end ? firsts.size() : same->second;
    if (same == end) {
      by_weights.emplace(weights_of(node), index);
      firsts.push_back(node);
      const Source source(graph, node, conv_algorithm, false);
      const size_t bytes =
          std::visit([](const auto& desc) { return packed_size(desc); }, source.desc);
      starts.push_back(starts.back() + Memory::in_lines(static_cast<int64_t>(bytes)));
    }
    node.attributes["layer"] = static_cast<int64_t>(index);
    node.attributes.erase("scale");
    node.inputs.resize(kWeights);
  }
  const auto memory = std::make_shared<Memory>(starts.back());
  graph.layer_memory = memory;
  for (int64_t i = 0; i < std::ssize(firsts); ++i) {
    Source source(graph, firsts[i], conv_algorithm, true);
    const auto pack = [&](auto& desc) {
      desc.memory = memory->data() + starts[i];
      desc.memory_size = starts[i + 1] - starts[i];
      return std::make_shared<const Layer>(desc);
    };
    graph.layers.push_back(std::visit(pack, source.desc));
    for (const ValueId id : weights_of(firsts[i])) {
      if (id != kNone && graph.values[id].is_in_a_file)
        release_pages(graph.values[id].data,
                      graph.values[id].count() * bytes_of(graph.values[id].type));
    }
  }
}

}  // namespace lanewise::onnx
