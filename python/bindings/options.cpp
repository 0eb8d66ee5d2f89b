#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/option_table.h"
#include "bindings.h"

namespace sampan::python {
namespace {

/// In the order of the types of `Option::member`.
constexpr std::array kinds{"text", "count", "flag", "bytes", "path", "names"};
static_assert(kinds.size() == std::variant_size_v<decltype(Option::member)>);

nb::list describe_options() {
  nb::list rows;
  for (const Option& option : option_table)
    rows.append(nb::make_tuple(option.name, kinds.at(option.member.index()), option.value, option.about));
  return rows;
}

}  // namespace

void bind_options(nb::module_& module) {
  module.def("option_table", describe_options);
  nb::class_<Picture>(module, "Picture").def(nb::init<std::vector<float>, std::vector<float>, bool, std::string>());
  nb::class_<Argmax>(module, "Argmax").def(nb::init<std::string, int, bool>());
  nb::class_<LoadOptions> options(module, "LoadOptions");
  options.def(nb::init<>()).def_rw("pictures", &LoadOptions::pictures).def_rw("argmax", &LoadOptions::argmax);
  for (const Option& option : option_table)
    std::visit([&](auto member) { options.def_rw(option.name, member); }, option.member);
}

}  // namespace sampan::python
