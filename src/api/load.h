// The one way from files, or from a graph, to a Model.
#pragma once

#include <functional>

#include "api/calibration.h"
#include "formats/read_model.h"
#include "sampan/model.h"

namespace sampan {

using Metadata = std::map<std::string, std::string>;

/// Where a model is read from.
struct Source {
  using Reader = std::function<formats::StoredModel(const formats::Choices&)>;

  explicit Source(const std::filesystem::path& path);
  Source(const std::filesystem::path& program, const std::filesystem::path& parameters);
  /// `are_lasting` promises that the bytes outlive the model.
  Source(std::span<const std::byte> program, std::span<const std::byte> parameters, bool are_lasting = false);

  std::string name;
  Reader read;        ///< borrows the constructor's arguments
  Reader read_later;  ///< works for as long as the model lives; empty if nothing can
};

// Each of these is bounded by a LoadAllowance, and blames the source for a graph that is not sound.
Model load_model(const Source& source, const LoadOptions& options);
ir::Graph load_graph(const Source& source);
Survey load_survey(const Source& source, const LoadOptions& options);

/// Optimises and compiles a graph. Throws InputError or DeviceError for options that cannot be honoured.
Model compile_model(ir::Graph graph, const LoadOptions& options);

}  // namespace sampan
