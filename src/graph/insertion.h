#pragma once

#include <memory>
#include <utility>

#include "graph/graph.h"

namespace sampan::ir {

/// While one exists, the nodes that are added to its graph have its origin and go to its place. These nest.
class Insertion {
 public:
  /// Ahead of `before`. If that is null, the place stays what it was: at first, the end.
  Insertion(Graph& graph, std::shared_ptr<const Origin> origin, const Node* before = nullptr)
      : graph_(graph),
        outer_origin_(std::exchange(graph.origin_, std::move(origin))),
        outer_place_(std::exchange(graph.insertion_point_, before != nullptr ? before : graph.insertion_point_)) {}
  Insertion(Graph& graph, Origin origin) : Insertion(graph, std::make_shared<const Origin>(std::move(origin))) {}
  /// For what is to take the place of `node`.
  Insertion(Graph& graph, const Node& node) : Insertion(graph, node.origin(), &node) {}
  Insertion(const Insertion&) = delete;
  Insertion& operator=(const Insertion&) = delete;
  ~Insertion() {
    graph_.origin_ = std::move(outer_origin_);
    graph_.insertion_point_ = outer_place_;
  }

 private:
  Graph& graph_;
  std::shared_ptr<const Origin> outer_origin_;
  const Node* outer_place_;
};

}  // namespace sampan::ir
