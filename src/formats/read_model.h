// From model files to a graph. Every failure is a ModelError that names the file.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/choices.h"
#include "formats/model_file.h"
#include "graph/graph.h"

namespace sampan::formats {

struct StoredModel {
  ir::Graph graph;
  std::map<std::string, std::string> metadata = {};
  std::vector<ModelFile> weight_files = {};  ///< those in memory point into the caller's bytes
  std::filesystem::path program = {};        ///< empty for one in memory
  bool is_paddle = false;
  std::vector<std::string> initializer_inputs = {};  ///< ONNX inputs that have a stored default
};

/// Reads a folder, a program file, a path prefix or an ONNX file.
StoredModel read_model(const std::filesystem::path& path, const Choices& choices = {});
/// Reads a program file and a combined parameter file, whose path is empty for a model without parameters.
StoredModel read_model(const std::filesystem::path& program, const std::filesystem::path& parameters,
                       const Choices& choices = {});
/// Reads the contents of those two files. The graph keeps no pointer into them.
StoredModel read_model(std::span<const std::byte> program, std::span<const std::byte> parameters,
                       const Choices& choices = {});

}  // namespace sampan::formats
