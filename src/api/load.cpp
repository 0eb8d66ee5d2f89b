#include "api/load.h"

#include "api/model_impl.h"
#include "api/ports.h"
#include "base/load_allowance.h"
#include "base/os/memory.h"
#include "passes/optimize.h"
#include "passes/regions.h"

namespace sampan {
namespace {

/// All that happens between reading a graph and running it, in order. Each device then lowers and packs its pieces.
Model compile(ir::Graph graph, Settings settings, Metadata metadata, Leeway leeway = {}) {
  graph = with_ports(std::move(graph), settings.options);
  std::unique_ptr<Device> device = open_device(settings, graph);
  ir::prune_regions(graph);
  device->place_precision(graph);
  ir::optimize(graph, settings.is_allowed);
  device->round_to_precision(graph);

  const auto model =
      std::make_shared<Model::Impl>(std::move(graph), std::move(settings), std::move(metadata), std::move(device));
  model->workspaces().set_owner(model);
  model->variants().allow(std::move(leeway));
  return Model(model);
}

template <class Work>
auto loading(const Source& source, Work work) {
  try {
    LoadAllowance allowance;
    auto loaded = work();
    release_free_memory();
    return loaded;
  } catch (const OperandError& error) {
    fail<ModelError>(source.name, ": ", error.what());
  } catch (const std::bad_alloc&) {
    fail<DeviceError>("out of memory while loading ", source.name);
  }
}

/// The size and the time of the last change of each file.
using Stamps = std::map<std::filesystem::path, std::pair<std::uintmax_t, std::filesystem::file_time_type>>;

Stamps::mapped_type stamp_of(const std::filesystem::path& file) {
  std::error_code gone;
  return {std::filesystem::file_size(file, gone), std::filesystem::last_write_time(file, gone)};
}

/// The working folder may change before a model is read again.
std::filesystem::path anchored(const std::filesystem::path& path) {
  std::error_code no_folder;
  return path.empty() ? path : std::filesystem::absolute(path, no_folder);
}

/// Loads the same model again, as long as the files that were `opened` for it have not changed.
auto reloader(const Source& source, LoadOptions options, std::span<const std::filesystem::path> opened) {
  Stamps stamps;
  for (const std::filesystem::path& file : opened) stamps[anchored(file)] = stamp_of(file);
  options.calibration = anchored(options.calibration);
  return [source, options = std::move(options), stamps = std::move(stamps)](const formats::Declarations& inputs) {
    Source again = source;
    again.read_later = nullptr;
    again.read = [&](const formats::Choices& choices) {
      formats::StoredModel stored = source.read_later({choices.outputs, inputs});
      const auto is_same = [](const auto& entry) { return stamp_of(entry.first) == entry.second; };
      require<ModelError>(
          std::ranges::all_of(stamps, is_same) && (stored.program.empty() || stamps.contains(stored.program)),
          source.name, " has changed since it was loaded");
      return stored;
    };
    return load_model(again, options);
  };
}

}  // namespace

Model load_model(const Source& source, const LoadOptions& options) {
  return loading(source, [&] {
    Settings settings = parse_settings(options);
    formats::OpenedFiles opened;  // NOLINT(misc-const-correctness): reading fills it
    formats::StoredModel stored = source.read({options.outputs});
    if (settings.precision == Precision::int8) apply_calibration(stored, options);
    Leeway leeway{stored.is_paddle, {}, std::move(stored.initializer_inputs)};
    for (const ir::Value input : stored.graph.inputs()) leeway.dtypes.push_back(input.dtype());
    if (source.read_later) leeway.reload = reloader(source, options, opened.paths());
    return compile(std::move(stored.graph), std::move(settings), std::move(stored.metadata), std::move(leeway));
  });
}

ir::Graph load_graph(const Source& source) {
  return loading(source, [&] { return source.read({}).graph; });
}

Survey load_survey(const Source& source, const LoadOptions& options) {
  return loading(source, [&] { return Survey::of(source.read({}), options); });
}

Model compile_model(ir::Graph graph, const LoadOptions& options) {
  return compile(std::move(graph), parse_settings(options), {});
}

Source::Source(const std::filesystem::path& path)
    : name(quote(path.string())),
      read([&](const auto& choices) { return formats::read_model(path, choices); }),
      read_later([whole = anchored(path)](const auto& choices) { return formats::read_model(whole, choices); }) {}

Source::Source(const std::filesystem::path& program, const std::filesystem::path& parameters)
    : name(quote(program.string())),
      read([&](const auto& choices) { return formats::read_model(program, parameters, choices); }),
      read_later([first = anchored(program), second = anchored(parameters)](const auto& choices) {
        return formats::read_model(first, second, choices);
      }) {}

Source::Source(std::span<const std::byte> program, std::span<const std::byte> parameters, bool are_lasting)
    : name("the program in memory"),
      read([=](const auto& choices) { return formats::read_model(program, parameters, choices); }),
      read_later(are_lasting ? read : nullptr) {}

}  // namespace sampan
