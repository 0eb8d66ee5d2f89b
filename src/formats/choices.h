// What a caller may change about a model's inputs and outputs while its file is read.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace sampan::formats {

/// Inputs that are to differ from what the file declares.
struct Declarations {
  std::map<std::string, std::vector<int>> open_axes = {};  ///< of a Paddle file's inputs: those that take any size
  std::vector<std::string> fed_initializers = {};          ///< of an ONNX file: these inputs lose their stored values

  bool operator==(const Declarations&) const = default;
};

struct Choices {
  /// If there are any, the names of the values that take the place of the file's own outputs.
  std::span<const std::string> outputs = {};
  Declarations inputs = {};
};

}  // namespace sampan::formats
