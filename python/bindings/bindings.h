#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <nanobind/nanobind.h>

#include "sampan/model.h"

namespace sampan::python {

namespace nb = nanobind;

/// Text from a model file need not be valid UTF-8.
nb::str to_str(std::string_view text);

inline std::span<const std::byte> contents(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release release;
  return work();
}

/// A run's options. Ctrl-C ends it too.
RunOptions limited(std::optional<double> timeout, nb::handle should_stop, int threads,
                   std::optional<std::uint64_t> seed = {});

void bind_calibration(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_model(nb::module_& module);
void bind_ocr(nb::module_& module);
void bind_options(nb::module_& module);
void bind_stand_ins(nb::module_& module);

}  // namespace sampan::python
