// An operator is a row in a table and one function, which is handed a Site. It refuses the node, or
// gives it a kernel, or spells it out in other nodes:
//
//     void softsign(Site& site) { const Term x = site.real(0); site.give(x / (abs(x) + 1)); }
//     {"Softsign", 22, Work::kElementwise, softsign},
#pragma once

#include "adapters/onnxruntime/program.h"

namespace lanewise::onnx {

// The nodes that only rewriting makes. docs/saved-format.md lists their inputs and attributes.
constexpr const char* kStep = "lanewise.Step";
constexpr const char* kDense = "lanewise.Dense";
constexpr const char* kConv = "lanewise.Conv";
constexpr const char* kCrop = "lanewise.Crop";
constexpr const char* kProduct = "lanewise.Product";
constexpr const char* kPlaneProduct = "lanewise.PlaneProduct";
constexpr const char* kNorm = "lanewise.Norm";
constexpr const char* kMoments = "lanewise.Moments";
constexpr const char* kAttention = "lanewise.Attention";
constexpr const char* kPackedAttention = "lanewise.PackedAttention";
constexpr const char* kToken = "lanewise.Token";
constexpr const char* kQuantize = "lanewise.Quantize";
constexpr const char* kDequantize = "lanewise.Dequantize";
constexpr const char* kLookup = "lanewise.Lookup";
constexpr const char* kByteBinary = "lanewise.ByteBinary";

// Says why a node is left to the engine.
struct Refusal : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline void refuse_unless(bool condition, const char* reason) {
  if (!condition) throw Refusal(reason);
}

class Site;

// A value, in the spelling of a node. A number becomes a constant.
struct Term {
  Term() = default;
  Term(Site* site, ValueId id) : site(site), id(id) {}
  Term(double number) : number(static_cast<float>(number)) {}

  bool is_present() const { return id != kNone || number; }

  Site* site = nullptr;
  ValueId id = kNone;
  std::optional<float> number;
};

class Site {
 public:
  Site(Graph& graph, const Node& node) : graph(graph), node(node) {}

  // Calls the operator's function. Throws a Refusal if the library cannot run the node.
  void lower();
  const Kernel& kernel() const { return kernel_; }
  // What takes the node's place if it has no kernel.
  std::vector<Node> spelling() const;

  bool has(size_t input) const { return node.input(input) != kNone; }
  const Value& value(size_t input) const;
  const Value& output(size_t index = 0) const;
  bool uses(size_t output) const;
  // Absent if the node has no such input.
  Term optional(size_t input) { return {this, node.input(input)}; }
  Term input(size_t index);
  Term real(size_t input);
  // Those that it has among the first `count` are floats, and it has the first `least`.
  void require_reals(size_t least, size_t count = SIZE_MAX);
  // It has no input past the first `inputs`, and none but the first `outputs` is used.
  void require_at_most(size_t inputs, size_t outputs = 1) const;
  // The engine takes other numbers as true in one operator, and as false in another.
  bool flag(const char* name, bool otherwise = false) const;
  // The elements of a constant. `reason` is for when it is none, or of another kind.
  Floats floats(size_t input, const char* reason) const;
  Sizes integers(size_t input, const char* reason) const;

  void run(Kernel kernel) { kernel_ = std::move(kernel); }

  // Its outputs have these types, and the shape that is declared for the node's first.
  std::vector<Term> add(std::string_view type, const std::vector<Term>& inputs,
                        Attributes attributes, const std::vector<Type>& outputs);
  Term add(std::string_view type, const std::vector<Term>& inputs, Attributes attributes = {},
           Type output = Type::kFloat);
  Node& last_added() { return added_.back(); }
  // LW_STEP_*. By default it has its operands' type, or is a truth.
  Term step(int64_t kind, const std::vector<Term>& operands, std::optional<Type> type = {});
  Term constant(const Floats& vector);
  Term constant(const Sizes& vector);
  Term integer(int64_t number);
  Type type_of(const Term& term) const;
  void give(const Term& term, size_t output = 0);

  Graph& graph;
  const Node& node;

 private:
  Kernel kernel_;
  std::vector<Node> added_;
  std::map<ValueId, ValueId> given_;  // From a value that was added to the output that it is.
};

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator<(const Term& a, const Term& b);
Term apply(int64_t kind, const std::vector<Term>& operands);
Term activated(const Term& x, const lw_activation& activation);

// What is gained by taking a node, which decides whether a part is worth it.
enum class Work { kNone, kElementwise, kLight, kHeavy };

struct Operator {
  std::string_view type;
  int newest_version;  // A later one may mean something else.
  Work work;
  void (*lower)(Site&);
};

// Null if there is none.
const Operator* find_operator(std::string_view type);
// Those that a model may have, between commas.
std::string operator_names();

// Each is in the file of its name.
std::span<const Operator> attention_operators();
std::span<const Operator> microsoft_attention_operators();
std::span<const Operator> convolution_operators();
std::span<const Operator> dense_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> joining_operators();
std::span<const Operator> norm_operators();
std::span<const Operator> pool_operators();
std::span<const Operator> product_operators();
std::span<const Operator> qlinear_operators();
std::span<const Operator> quantize_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> rotary_operators();
std::span<const Operator> shape_operators();

}  // namespace lanewise::onnx
