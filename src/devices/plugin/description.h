// Showing a piece of graph to a plug-in.
#pragma once

#include <deque>
#include <vector>

#include "devices/plugin/vocabulary.h"
#include "graph/specializer.h"
#include "sampan/plugin.h"

namespace sampan::plugin {

/// The part of a piece that a plug-in computes: all that its outputs need and binding does not work out.
struct Outline {
  struct Node {
    const ir::Specializer::Instruction* instruction;
    std::string op;
    std::string label;
    ir::Attributes attributes;
  };
  struct Value {
    size_t slot;
    SampanValueKind kind;
    Tensor constant = {};
  };

  Outline(ir::Graph piece, bool is_repeated);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;

  ir::Graph graph;
  ir::Specializer specializer;
  bool is_repeated;
  std::vector<Node> nodes;
  std::vector<Value> values;
  std::vector<size_t> value_in_slot;  ///< an index of `values`, for the slots that have one
  std::vector<size_t> inputs;         ///< the positions among the piece's inputs of those that a run is given
  std::vector<size_t> outputs;        ///< the positions among the piece's outputs of those that a run fills
};

/// The C structures of an outline: for all shapes, or for those of `facts`. Both must outlive it.
class Description {
 public:
  explicit Description(const Outline& outline, const ir::Specializer::Facts* facts = nullptr);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const SampanGraph& graph() const { return graph_; }

 private:
  SampanValue describe(const Outline::Value& value, const ir::Type& type, const ir::Specializer::Facts* facts);
  const SampanAttribute* describe(const ir::Attributes& attributes);
  const SampanValue* const* list(const Outline& outline, const std::vector<size_t>& slots);
  void link_readers();

  SampanGraph graph_{};
  std::vector<SampanValue> values_;
  std::vector<SampanNode> nodes_;
  std::vector<std::vector<const SampanNode*>> readers_;
  std::deque<std::vector<int64_t>> integers_;
  std::deque<std::vector<double>> reals_;
  std::deque<ir::Attributes> derived_;
  std::deque<std::vector<SampanAttribute>> attributes_;
  std::deque<std::vector<const SampanValue*>> lists_;
};

}  // namespace sampan::plugin
