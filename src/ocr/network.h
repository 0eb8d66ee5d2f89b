// What the detector and the recogniser share: a model that takes one picture and gives one tensor.
#pragma once

#include <filesystem>
#include <string>

#include "ocr/image.h"
#include "sampan/graph.h"

namespace sampan::ocr {

enum class Role { det, rec };

/// A model file that has been checked for its role, and how to load it so that it takes bytes.
struct Network {
  /// Throws ModelError, saying what the model is instead, if its inputs and outputs do not suit the role.
  Network(Role role, const std::filesystem::path& path, const Normalization& input, const std::string& device);

  std::string name;  ///< for errors
  Graph graph;
  LoadOptions options;
  Colours colours;
  int rows;     ///< of its input; 0 if it takes any number
  int columns;  ///< likewise
  Shape output;
};

}  // namespace sampan::ocr
