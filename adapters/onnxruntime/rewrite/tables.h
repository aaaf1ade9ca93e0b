// A value that depends only on one tensor of bytes, element by element, has at most 256 different
// elements. So whatever computes it, such as x * sigmoid(x) with rounding in between, is a table.
#pragma once

#include "adapters/onnxruntime/run/run.h"

namespace lanewise::onnx {

class Tables {
 public:
  explicit Tables(const Graph& graph) : graph_(graph) {}

  // Works out the node's output for each byte, if it can. Nodes come in order.
  void follow(const Node& node);
  // The kLookup that gives the same as a kQuantize that has been followed.
  std::optional<Node> lookup_for(const Node& quantize) const;

 private:
  struct Table {
    ValueId root;
    Tensor entries;          // By the root's byte.
    int64_t least_rank = 0;  // A constant's axes count too.
  };

  Table table_of_bytes(ValueId id);
  std::optional<Table> table_of_step(const Node& node);

  const Graph& graph_;
  Run run_{Context()};
  std::map<ValueId, Table> tables_;
};

bool changes_nothing(const Node& lookup);

}  // namespace lanewise::onnx
