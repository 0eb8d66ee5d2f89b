// sampan._core: the thin native layer under the sampan package.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/os/memory.h"
#include "bindings.h"
#include "formats/model_file.h"
#include "formats/supported_ops.h"
#include "sampan/model.h"

namespace sampan::python {
namespace {

const char* python_class(const Error& error) {
  if (dynamic_cast<const UnsupportedError*>(&error) != nullptr) return "UnsupportedError";
  if (dynamic_cast<const ModelError*>(&error) != nullptr) return "ModelError";
  if (dynamic_cast<const InputError*>(&error) != nullptr) return "InputError";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  if (dynamic_cast<const CancelledError*>(&error) != nullptr) return "CancelledError";
  if (dynamic_cast<const DTypeError*>(&error) != nullptr) return "DTypeError";
  if (dynamic_cast<const OperandError*>(&error) != nullptr) return "OperandError";
  return "Error";
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("sampan.errors").attr(python_class(error));
    PyErr_SetObject(type.ptr(), to_str(error.what()).ptr());
  }
}

nb::tuple files_opened_by(const nb::callable& load) {
  formats::OpenedFiles opened;  // NOLINT(misc-const-correctness): loading fills it
  const nb::object result = load();
  return nb::make_tuple(result, opened.paths());
}

}  // namespace

nb::str to_str(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

}  // namespace sampan::python

NB_MODULE(_core, module) {
  nanobind::set_leak_warnings(false);  // a model in a cache or a daemon thread may well live until the exit
  nanobind::register_exception_translator(sampan::python::translate);
  module.def("version", sampan::version);
  module.def("isa", sampan::isa);
  module.def("has_bfloat16_arithmetic", sampan::has_bfloat16_arithmetic);
  module.def("default_threads", sampan::default_threads);
  module.def("resident_bytes", [] { return sampan::memory_use().resident; });
  module.def("peak_resident_bytes", [] { return sampan::memory_use().peak; });
  module.def("files_opened_by", sampan::python::files_opened_by);
  module.def("rule_names", sampan::rule_names);
  module.def("supported_ops", sampan::formats::supported_ops);
  module.def("wide_bfloat16_op_types", sampan::wide_bfloat16_op_types);
  sampan::python::bind_options(module);
  sampan::python::bind_model(module);
  sampan::python::bind_stand_ins(module);
  sampan::python::bind_graph(module);
  sampan::python::bind_calibration(module);
  sampan::python::bind_ocr(module);
}
