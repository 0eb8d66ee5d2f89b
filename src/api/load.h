// The one way from files, or from a graph, to a Model.
#pragma once

#include <functional>

#include "api/calibration.h"
#include "formats/read_model.h"
#include "sampan/model.h"

namespace sampan {

using Metadata = std::map<std::string, std::string>;

/// Where a model is read from. It borrows its arguments.
struct Source {
  explicit Source(const std::filesystem::path& path);
  Source(const std::filesystem::path& program, const std::filesystem::path& parameters);
  Source(std::span<const std::byte> program, std::span<const std::byte> parameters);

  std::string name;
  std::function<formats::StoredModel(formats::OutputNames)> read;
};

// Each of these is bounded by a LoadAllowance, and blames the source for a graph that is not sound.
Model load_model(const Source& source, const LoadOptions& options);
ir::Graph load_graph(const Source& source);
Survey load_survey(const Source& source, const LoadOptions& options);

/// Optimises and compiles a graph. Throws InputError or DeviceError for options that cannot be honoured.
Model compile_model(ir::Graph graph, const LoadOptions& options);

}  // namespace sampan
