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
Model compile(ir::Graph graph, Settings settings, Metadata metadata) {
  graph = with_ports(std::move(graph), settings.options);
  std::unique_ptr<Device> device = open_device(settings, graph);
  ir::prune_regions(graph);
  device->place_precision(graph);
  ir::optimize(graph, settings.is_allowed);
  device->round_to_precision(graph);

  const auto model =
      std::make_shared<Model::Impl>(std::move(graph), std::move(settings), std::move(metadata), std::move(device));
  model->workspaces().set_owner(model);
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

}  // namespace

Model load_model(const Source& source, const LoadOptions& options) {
  return loading(source, [&] {
    Settings settings = parse_settings(options);
    formats::StoredModel stored = source.read(options.outputs);
    if (settings.precision == Precision::int8) apply_calibration(stored, options);
    return compile(std::move(stored.graph), std::move(settings), std::move(stored.metadata));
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
    : name(quote(path.string())), read([&](auto outputs) { return formats::read_model(path, outputs); }) {}

Source::Source(const std::filesystem::path& program, const std::filesystem::path& parameters)
    : name(quote(program.string())),
      read([&](auto outputs) { return formats::read_model(program, parameters, outputs); }) {}

Source::Source(std::span<const std::byte> program, std::span<const std::byte> parameters)
    : name("the program in memory"),
      read([=](auto outputs) { return formats::read_model(program, parameters, outputs); }) {}

}  // namespace sampan
