// From model files to a graph. Every failure is a ModelError that names the file.
#pragma once

#include <filesystem>
#include <span>

#include "graph/graph.h"

namespace sampan::formats {

/// Reads a folder, a program file or a path prefix.
ir::Graph read_model(const std::filesystem::path& path);
/// Reads a program file and a combined parameter file, whose path is empty for a model without parameters.
ir::Graph read_model(const std::filesystem::path& program, const std::filesystem::path& parameters);
/// Reads the contents of those two files. The graph keeps no pointer into them.
ir::Graph read_model(std::span<const std::byte> program, std::span<const std::byte> parameters);

}  // namespace sampan::formats
