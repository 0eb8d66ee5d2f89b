// What the reader's models share.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>

#include "ocr/image.h"
#include "sampan/graph.h"

namespace sampan::ocr {

/// What makes a model take bytes.
Picture picture_port(const Normalization& input, Colours colours);

std::vector<std::string> lines_of(std::istream&& text);
/// The names of its classes, where RapidOCR's files have them; or none.
std::vector<std::string> listed_in_metadata(const Model& model);

enum class Role { det, rec };

/// A detector or a recogniser that has been checked for its role, and how to load it so that it takes bytes.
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
