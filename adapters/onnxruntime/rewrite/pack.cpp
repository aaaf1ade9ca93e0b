// Packs the layers' weights, all in one block of memory.
#include "adapters/onnxruntime/memory.h"
#include "adapters/onnxruntime/operators/layer.h"
#include "adapters/onnxruntime/os/system.h"
#include "adapters/onnxruntime/rewrite/coded_weights.h"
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
    if (node.integer("is_coded") != 0) coded_.emplace(graph, node, reads);
    if (node.type == kDense) {
      desc = completed(coded_ ? describe_dense(node) : dense());
      return;
    }
    lw_conv_desc conv = describe_conv(node);
    conv.algorithm = algorithm;
    if (!coded_) conv.weights = elements(kWeights, Type::kFloat);
    desc = completed(conv);
  }

  std::variant<lw_dense_desc, lw_conv_desc> desc;

 private:
  const Value& value(size_t input) const { return graph_.values[node_.inputs[input]]; }

  // In that type. Joined layers of blocks each add their own, since it lies by output channel.
  const void* elements(size_t first, Type type) {
    constexpr size_t kEach = kZeroPoints + 1 - kWeights;
    if (!reads_ || (value(first).type == type && first + kEach >= node_.inputs.size()))
      return value(first).data;
    int64_t count = 0;
    for (size_t i = first; i < node_.inputs.size(); i += kEach) count += value(i).count();
    const Tensor all =
        Tensor::dense(copies_.emplace_back(count * bytes_of(type)).data(), type, {count});
    Run run{Context()};
    for (size_t i = first, done = 0; i < node_.inputs.size();
         done += value(i).count(), i += kEach) {
      copy(run, Tensor::dense(value(i).data, value(i).type, {value(i).count()}),
           all.sliced(0, static_cast<int64_t>(done), value(i).count()));
    }
    return all.data;
  }

  template <class Desc>
  Desc completed(Desc own) {
    own.name = layer_name(node_.name);
    own.scale = scale_.empty() ? nullptr : scale_.data();
    own.bias = bias_.empty() ? nullptr : bias_.data();
    own.activation = node_.activation();
    if (node_.integer("is_int16") != 0) own.quantization.weight_format = LW_WEIGHTS_S16;
    if (coded_) coded_->describe(own);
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
    const Sizes sizes{node_.integer("K"), node_.integer("N")};
    copies_.emplace_back(reads_ ? element_count(sizes) * bytes_of(Type::kFloat) : 0);
    Tensor all = Tensor::dense(copies_.back().data(), Type::kFloat, sizes);
    Run run{Context()};
    for (int64_t i = 0, first = 0; reads_ && first < all.sizes[1]; first += matrix(i++).sizes[1])
      copy(run, matrix(i), all.sliced(1, first, matrix(i).sizes[1]));
    return all;
  }

  lw_dense_desc dense() {
    lw_dense_desc own = describe_dense(node_);
    lw_quantization& format = own.quantization;
    if (format.block_size != 0) {
      own.weights = elements(kWeights, Type::kUint8);
      format.weight_scales = static_cast<const float*>(elements(kScales, Type::kFloat));
      if (node_.input(kZeroPoints) != kNone)
        format.weight_zero_points = elements(kZeroPoints, Type::kUint8);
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
  std::vector<Memory> copies_;
  std::optional<CodedWeights> coded_;
};

std::vector<ValueId> weights_of(const Node& node) {
  return {node.inputs.begin() + kWeights, node.inputs.end()};
}

// Nodes with the same weights and the same ending share a layer. Gives the first node of each, and
// leaves the graph's without their weights.
std::vector<Node> number_layers(Graph& graph) {
  std::vector<Node> firsts;
  std::multimap<std::vector<ValueId>, size_t> by_weights;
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
    }
    node.attributes["layer"] = static_cast<int64_t>(index);
    node.attributes.erase("scale");
    node.inputs.resize(kWeights);
  }
  graph.link();
  return firsts;
}

// Lets go of each of the engine's constants after its last use, so that a model is never in memory
// twice.
class Borrower {
 public:
  Borrower(Graph& graph, const std::vector<Node>& layers)
      : graph_(graph), uses_(graph.values.size()) {
    for (const Node& layer : layers) {
      for (const ValueId id : layer.reads()) ++uses_[id];
    }
    for (ValueId id = 0; id < std::ssize(uses_); ++id) {
      if (uses_[id] == 0) let_go(id);
    }
  }

  void finish(const Node& layer) {
    for (const ValueId id : layer.reads()) {
      if (--uses_[id] == 0) let_go(id);
    }
  }

 private:
  void let_go(ValueId id) {
    constexpr int64_t kWorthReturning = int64_t{4} << 20;
    Value& value = graph_.values[id];
    freed_ += value.count() * bytes_of(value.code_type());
    if (value.consumers.empty()) {
      value.is_constant = false;
      value.owner = nullptr;
    } else if (value.is_borrowed) {
      value.convert(value.type);
    }
    if (freed_ < kWorthReturning) return;
    return_free_memory();
    freed_ = 0;
  }

  Graph& graph_;
  std::vector<int> uses_;
  int64_t freed_ = 0;
};

}  // namespace

void pack(Graph& part, int64_t conv_algorithm) {
  const std::vector<Node> layers = number_layers(part);
  Borrower borrower(part, layers);
  Sizes starts{0};
  for (const Node& layer : layers) {
    const Source source(part, layer, conv_algorithm, false);
    const size_t bytes =
        std::visit([](const auto& desc) { return packed_size(desc); }, source.desc);
    starts.push_back(starts.back() + Memory::in_lines(static_cast<int64_t>(bytes)));
  }
  const auto memory = std::make_shared<Memory>(starts.back());
  part.layer_memory = memory;
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    const auto create = [&](auto desc) {
      desc.memory = memory->data() + starts[i];
      desc.memory_size = starts[i + 1] - starts[i];
      return std::make_shared<const Layer>(desc);
    };
    part.layers.push_back(std::visit(create, Source(part, layers[i], conv_algorithm, true).desc));
    borrower.finish(layers[i]);
  }
}

}  // namespace lanewise::onnx
