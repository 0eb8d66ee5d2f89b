#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "api/load.h"
#include "arrays.h"
#include "bindings.h"

namespace sampan::python {
namespace {

nb::tuple survey(const std::filesystem::path& path, const std::optional<std::filesystem::path>& parameters,
                 const LoadOptions& options) {
  Survey found =
      without_gil([&] { return load_survey(parameters ? Source(path, *parameters) : Source(path), options); });
  nb::list layers;
  for (Survey::Layer& layer : found.layers) {
    layers.append(nb::make_tuple(nb::bytes(layer.name.data(), layer.name.size()), layer.input, layer.channel_axis,
                                 layer.is_padded, layer.stride, to_array(std::move(layer.weights))));
  }
  return nb::make_tuple(found.file, found.weights, layers, std::move(found.probe));
}

}  // namespace

void bind_calibration(nb::module_& module) { module.def("survey", survey, nb::arg(), nb::arg().none(), nb::arg()); }

}  // namespace sampan::python
