#pragma once

#include <memory>

#include "graph/graph.h"

namespace sampan::ir {

/// While one exists, the nodes that are added to its graph have its origin and go to its place. After it they have no
/// origin and go to the end, so these do not nest within one graph.
class Insertion {
 public:
  /// Ahead of `before`, or at the end if that is null.
  Insertion(Graph& graph, std::shared_ptr<const Origin> origin, const Node* before = nullptr) : graph_(graph) {
    graph.set_origin(std::move(origin));
    graph.insert_before(before);
  }
  Insertion(Graph& graph, Origin origin) : Insertion(graph, std::make_shared<const Origin>(std::move(origin))) {}
  /// For what is to take the place of `node`.
  Insertion(Graph& graph, const Node& node) : Insertion(graph, node.origin(), &node) {}
  Insertion(const Insertion&) = delete;
  Insertion& operator=(const Insertion&) = delete;
  ~Insertion() {
    graph_.set_origin(nullptr);
    graph_.insert_before(nullptr);
  }

 private:
  Graph& graph_;
};

}  // namespace sampan::ir
