#pragma once

#include <string_view>

#include <nanobind/nanobind.h>

namespace sampan::python {

namespace nb = nanobind;

/// Text from a model file need not be valid UTF-8.
nb::str to_str(std::string_view text);

void bind_model(nb::module_& module);

}  // namespace sampan::python
