#include "sampan/model.h"

#include <atomic>
#include <chrono>
#include <thread>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/deadline.h"
#include "api/load.h"
#include "arrays.h"
#include "base/executor.h"
#include "bindings.h"
#include "devices/device.h"
#include "dlpack.h"

namespace sampan::python {
namespace {

using Clock = std::chrono::steady_clock;
using Seed = std::optional<std::uint64_t>;

nb::list describe(const std::vector<TensorInfo>& infos) {
  nb::list list;
  for (const TensorInfo& info : infos)
    list.append(nb::make_tuple(to_str(info.name), to_string(info.dtype), info.shape));
  return list;
}

nb::dict metadata(const Model& model) {
  nb::dict entries;
  for (const auto& [key, value] : model.metadata()) entries[to_str(key)] = to_str(value);
  return entries;
}

/// Lets Python's signal handlers run now and then, so that Ctrl-C ends a loop that the model never would, and asks
/// `should_stop`, if given. Both need the GIL, which a busy program gives up only after milliseconds.
RunOptions interruptible(nb::handle should_stop = nb::none()) {
  const bool is_asked = !should_stop.is_none();
  const std::chrono::milliseconds interval(is_asked ? 50 : 250);
  return {.should_stop = [=, due = is_asked ? Clock::now() : Clock::now() + interval]() mutable {
    if (Clock::now() < due) return false;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const int answer = is_asked ? PyObject_IsTrue(should_stop().ptr()) : 0;
    if (answer < 0) throw nb::python_error();
    due = Clock::now() + interval;
    return answer != 0;
  }};
}

nb::list run(const Model& model, const std::vector<Array>& inputs, std::optional<double> timeout,
             nb::handle should_stop, int threads, Seed seed) {
  const std::vector<Tensor> tensors = borrow(inputs);
  const RunOptions options = limited(timeout, should_stop, threads, seed);
  return to_arrays(without_gil([&] { return model.run(tensors, options); }));
}

/// Each input is an array or a DLPack capsule. Outputs that are not kept on the device come as arrays.
nb::list run_placed(const Model& model, const nb::list& inputs, bool keeps_on_device, std::optional<double> timeout,
                    nb::handle should_stop, int threads, Seed seed) {
  std::vector<PlacedTensor> tensors;
  for (const nb::handle input : inputs) tensors.push_back(borrow_placed(input, model.inputs().at(tensors.size()).name));
  const RunOptions options = limited(timeout, should_stop, threads, seed);
  const MemoryPlace place = keeps_on_device ? model.device_memory() : MemoryPlace();
  nb::list outputs;
  for (PlacedTensor& output : without_gil([&] { return model.run_placed(tensors, place, options); }))
    outputs.append(keeps_on_device ? nb::cast(std::move(output)) : to_array(std::move(output.tensor)));
  return outputs;
}

nb::dict vjp(const Model& model, const std::vector<Array>& inputs, const std::vector<Array>& cotangents,
             const std::optional<std::vector<std::string>>& wrt) {
  const std::vector<Tensor> primal = borrow(inputs);
  const std::vector<Tensor> seeds = borrow(cotangents);
  const RunOptions options = interruptible();
  nb::dict gradients;
  for (auto& [name, gradient] : without_gil([&] { return model.vjp(primal, seeds, wrt, options); })) {
    gradients[to_str(name)] = to_array(std::move(gradient));
  }
  return gradients;
}

nb::list profile(const Model& model, const std::vector<Array>& inputs, int threads) {
  const std::vector<Tensor> tensors = borrow(inputs);
  std::vector<ProfileEntry> entries;
  RunOptions options = limited({}, nb::none(), threads);
  options.profile = &entries;
  without_gil([&] { return model.run(tensors, options); });
  nb::list list;
  for (const ProfileEntry& e : entries)
    list.append(nb::make_tuple(to_str(e.op_type), to_str(e.name), e.kernel, e.seconds, e.flops, e.modelled_work,
                               e.modelled_time));
  return list;
}

/// Each of `feeds` is one run, as a job of `run_jobs`. Only the caller's thread may ask Python whether to stop.
nb::list run_many(const Model& model, const std::vector<std::vector<Array>>& feeds, std::optional<double> timeout,
                  nb::handle should_stop, int threads, Seed seed) {
  std::vector<std::vector<Tensor>> tensors;
  for (const std::vector<Array>& inputs : feeds) tensors.push_back(borrow(inputs));
  const RunOptions own = limited(timeout, should_stop, 0);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto unless_failed = [&](const auto& work) {
    try {
      if (!has_failed) work();
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  const auto should_stop_here = [&] {
    return has_failed || (std::this_thread::get_id() == caller && own.should_stop());
  };
  const RunOptions options{.should_stop = should_stop_here, .deadline = own.deadline, .seed = seed};
  {
    const nb::gil_scoped_release release;
    run_jobs(
        tensors.size(), [&](size_t i) { unless_failed([&] { tensors[i] = model.run(tensors[i], options); }); }, threads,
        [&] { unless_failed([&] { check_not_stopped(options); }); });
  }
  if (failure) std::rethrow_exception(failure);
  nb::list results;
  for (std::vector<Tensor>& outputs : tensors) results.append(to_arrays(std::move(outputs)));
  return results;
}

nb::list placement(const Model& model) {
  nb::list list;
  for (const OpPlacement& p : model.placement())
    list.append(nb::make_tuple(p.op, to_str(p.op_type), to_str(p.name), p.device, p.piece, to_str(p.reason)));
  return list;
}

nb::list list_devices() {
  nb::list list;
  for (const DeviceInfo& d : without_gil(devices))
    list.append(nb::make_tuple(to_str(d.name), to_str(d.description), to_str(d.problem)));
  return list;
}

}  // namespace

RunOptions limited(std::optional<double> timeout, nb::handle should_stop, int threads, Seed seed) {
  RunOptions options = interruptible(should_stop);
  options.seed = seed;
  if (timeout) options.deadline = deadline_after(*timeout);
  options.threads = threads;
  return options;
}

void bind_model(nb::module_& module) {
  bind_dlpack(module);
  module.def("devices", list_devices);
  module.def("add_plugin_folder", add_plugin_folder);

  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load, nb::call_guard<nb::gil_scoped_release>())
      .def_static("load_files", &Model::load_files, nb::call_guard<nb::gil_scoped_release>())
      .def_static(
          "load_memory",
          [](const nb::bytes& program, const nb::bytes& parameters, const LoadOptions& options) {
            return without_gil([&, a = contents(program), b = contents(parameters)] {
              return load_model(Source(a, b, true), options);
            });
          },
          nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>())
      .def("with_inputs", &Model::with_inputs, nb::call_guard<nb::gil_scoped_release>())
      .def("inputs", [](const Model& model) { return describe(model.inputs()); })
      .def("outputs", [](const Model& model) { return describe(model.outputs()); })
      .def("metadata", metadata)
      .def("run", run, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("run_placed", run_placed, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg().none())
      .def("run_many", run_many, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def("vjp", vjp, nb::arg(), nb::arg(), nb::arg().none())
      .def("profile", profile)
      .def("trim", &Model::trim, nb::call_guard<nb::gil_scoped_release>())
      .def("placement", placement)
      .def("op_types", &Model::op_types)
      .def("text", &Model::text);
}

}  // namespace sampan::python
