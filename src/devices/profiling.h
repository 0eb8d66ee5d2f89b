#pragma once

#include <chrono>
#include <string>

#include "graph/graph.h"
#include "sampan/model.h"

namespace sampan {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

inline ProfileEntry profile_entry(const ir::Node& node, std::string kernel, double seconds, double flops = 0) {
  const ir::Origin origin = node.origin() ? *node.origin() : ir::Origin{std::string(node.op().name()), ""};
  return {origin.op_type, origin.name, std::move(kernel), seconds, flops};
}

}  // namespace sampan
