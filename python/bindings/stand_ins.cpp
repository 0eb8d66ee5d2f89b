// What the stand-ins for Paddle and ONNX Runtime need beside a Model.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "compat/switches.h"
#include "formats/protobuf.h"

namespace sampan::python {
namespace {

// The numbers of the fields are those of onnx.proto.
using Field = formats::protobuf::StreamReader;

/// Calls `read` on each nested message of this number.
template <class Read>
void for_each_message(Field field, std::uint64_t number, Read read) {
  while (field.next()) {
    if (field.number() == number) read(field.message());
  }
}

/// A number, a name or None, and its denotation.
nb::tuple read_size(Field field) {
  nb::object size = nb::none();
  std::string denotation;
  while (field.next()) {
    if (field.number() == 1 && field.integer() >= 0) size = nb::int_(field.integer());
    if (field.number() == 2) size = to_str(field.string());
    if (field.number() == 3) denotation = field.string();
  }
  return nb::make_tuple(size, to_str(denotation));
}

void read_value(Field field, nb::dict& values) {
  std::string name;
  std::int64_t element_type = 0;
  nb::list sizes;
  const auto read_tensor_type = [&](Field type) {
    while (type.next()) {
      if (type.number() == 1) element_type = type.integer();
      if (type.number() == 2) for_each_message(type.message(), 1, [&](Field size) { sizes.append(read_size(size)); });
    }
  };
  while (field.next()) {
    if (field.number() == 1) name = field.string();
    if (field.number() == 2) for_each_message(field.message(), 1, read_tensor_type);
  }
  values[to_str(name)] = nb::make_tuple(element_type, sizes);
}

/// What an ONNX file says of itself and no run needs: the fields of its header, its inputs and its outputs. It skips
/// the nodes and weights. A file of another kind says nothing.
nb::tuple read_declarations(ByteStream stream) {
  nb::dict header;
  nb::dict inputs;
  nb::dict outputs;
  const auto read_graph = [&](Field field) {
    while (field.next()) {
      if (field.number() == 2) header["graph_name"] = to_str(field.string());
      if (field.number() == 10) header["graph_description"] = to_str(field.string());
      if (field.number() == 11) read_value(field.message(), inputs);
      if (field.number() == 12) read_value(field.message(), outputs);
    }
  };
  const bool is_onnx = stream.peek(1) == "\x08";
  for (Field field(stream, is_onnx ? stream.remaining() : 0); field.next();) {
    if (field.number() == 1) header["ir_version"] = field.integer();
    if (field.number() == 2) header["producer_name"] = to_str(field.string());
    if (field.number() == 4) header["domain"] = to_str(field.string());
    if (field.number() == 5) header["version"] = field.integer();
    if (field.number() == 6) header["description"] = to_str(field.string());
    if (field.number() == 7) read_graph(field.message());
  }
  return nb::make_tuple(header, inputs, outputs);
}

nb::tuple plan_load(const compat::Switches& switches) {
  const compat::LoadPlan plan = compat::plan_load(switches);
  nb::list attempts;
  for (const compat::Attempt& attempt : plan.attempts)
    attempts.append(nb::make_tuple<nb::rv_policy::copy>(attempt.options, attempt.outcome));
  return nb::make_tuple(attempts, plan.warnings);
}

}  // namespace

void bind_stand_ins(nb::module_& module) {
  using compat::Switches;
  nb::class_<Switches>(module, "Switches")
      .def(nb::init<>())
      .def_rw("threads", &Switches::threads)
      .def_rw("optimize", &Switches::optimize)
      .def_rw("deleted_passes", &Switches::deleted_passes)
      .def_rw("onednn", &Switches::onednn)
      .def_rw("bfloat16", &Switches::bfloat16)
      .def_rw("bfloat16_op_types", &Switches::bfloat16_op_types)
      .def_rw("gpu", &Switches::gpu)
      .def_rw("gpu_id", &Switches::gpu_id)
      .def_rw("gpu_precision", &Switches::gpu_precision)
      .def_rw("tensorrt_precision", &Switches::tensorrt_precision)
      .def_rw("openvino", &Switches::openvino)
      .def_rw("absent_hardware", &Switches::absent_hardware);
  module.def("plan_load", plan_load);
  module.def("pass_names", compat::pass_names);
  module.def("onnx_declarations", [](const nb::bytes& file) { return read_declarations(ByteStream(contents(file))); });
  module.def("onnx_declarations",
             [](const std::filesystem::path& file) { return read_declarations(ByteStream(file)); });
}

}  // namespace sampan::python
