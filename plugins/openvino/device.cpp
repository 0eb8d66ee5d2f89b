// The devices "openvino:NPU", "openvino:GPU" and "openvino:CPU". Each piece is compiled for each set of shapes.
#include <chrono>
#include <openvino/runtime/core.hpp>

#include "bridge.h"

namespace sampan::openvino {
namespace {

/// Of each piece. An NPU needs static shapes, and each compiled model holds a copy of the weights.
constexpr std::size_t max_compiled = 4;

ov::Core& core() {
  static auto* const only = new ov::Core;  // never destroyed: models may be freed while the process exits
  return *only;
}

/// Without the lines in which OpenVINO names its source files.
std::string cause_of(const ov::Exception& error) {
  std::string text = error.what();
  text.erase(text.find_last_not_of(" \n") + 1);
  return text.substr(text.rfind('\n') + 1);
}

std::string full_name(const std::string& target) { return core().get_property(target, ov::device::full_name); }

std::string missing(std::string_view kind) {
  const std::string name(kind);
  return "OpenVINO finds no such " + name + "; check that there is one, and install Intel's " + name + " driver";
}

struct Settings {
  std::string target;
  ov::element::Type precision;
  ov::AnyMap properties;
};

ov::Tensor wrapped(const kit::Value* value, const void* data) {
  return {element_type(*value), shape_of(*value), const_cast<void*>(data)};
}

class Binding final : public kit::Binding {
 public:
  Binding(const kit::Graph& graph, std::span<const std::size_t> fed, ov::CompiledModel compiled)
      : graph_(graph), request_(compiled.create_infer_request()) {
    for (std::size_t i = 0; i < fed.size(); ++i)
      request_.set_input_tensor(graph.input_count + i, wrapped(&graph.values[fed[i]], graph.values[fed[i]].data));
  }

  void run(const kit::Run& run) override {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < graph_.input_count; ++i)
      request_.set_input_tensor(i, wrapped(graph_.inputs[i], run.inputs[i]));
    for (std::size_t i = 0; i < graph_.output_count; ++i)
      request_.set_output_tensor(i, wrapped(graph_.outputs[i], run.outputs[i]));
    try {
      request_.infer();
    } catch (const ov::Exception& error) {
      throw std::runtime_error(cause_of(error));
    }
    if (!run.is_profiled()) return;
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    run.profile(graph_.nodes[0], "piece of " + std::to_string(graph_.node_count) + " op(s)", time.count());
  }

 private:
  const kit::Graph& graph_;
  ov::InferRequest request_;
};

class Program final : public kit::Program {
 public:
  Program(const kit::Graph& graph, const Settings& settings) : settings_(settings), fed_(constants_to_feed(graph)) {}

  std::unique_ptr<kit::Binding> bind(const kit::Graph& graph, kit::Context&) override {
    kit::decline_unless(!kit::meets_empty_tensor(graph), "a tensor is empty");
    const std::string key = kit::shape_key(graph);
    kit::decline_unless(!graph.is_repeated || !compiled_.is_full_without(key),
                        "its shapes keep changing in a loop, and each change would need a compilation");
    const auto compile = [&] {
      return core().compile_model(build_model(graph, fed_, settings_.precision), settings_.target,
                                  settings_.properties);
    };
    try {
      return std::make_unique<Binding>(graph, fed_, compiled_.get(key, compile));
    } catch (const ov::Exception& error) {
      throw kit::Declined("OpenVINO cannot compile the piece: " + cause_of(error));
    }
  }

 private:
  const Settings& settings_;
  std::vector<std::size_t> fed_;
  kit::Cache<ov::CompiledModel> compiled_{max_compiled};
};

class Device final : public kit::Device {
 public:
  static std::vector<kit::Target> targets() {
    const std::vector<std::string> found = core().get_available_devices();
    std::vector<kit::Target> all;
    for (const std::string_view kind : kinds) {
      const std::size_t before = all.size();
      for (const std::string& name : found) {
        if (name.starts_with(kind)) all.push_back({name, full_name(name)});
      }
      if (all.size() == before) all.push_back({std::string(kind), "", missing(kind)});
    }
    return all;
  }

  explicit Device(const SampanDeviceOptions& options) {
    const std::string& target = settings_.target = *options.target != '\0' ? options.target : "CPU";
    const std::string kind = target.substr(0, target.find('.'));
    if (std::ranges::count(kinds, kind) == 0)
      throw std::runtime_error("use openvino:NPU, openvino:GPU or openvino:CPU");
    require_present(kind, target);
    const bool is_exact = options.precision == SAMPAN_PRECISION_FP32;
    if (kind == "NPU" && options.precision != SAMPAN_PRECISION_FP16)
      throw std::runtime_error(R"(an NPU computes in float16; allow that with precision "fp16")");
    if (kind == "GPU" && options.precision == SAMPAN_PRECISION_BF16)
      throw std::runtime_error(R"(use precision "fp32" or "fp16")");
    settings_.precision = is_exact                                     ? ov::element::f32
                          : options.precision == SAMPAN_PRECISION_FP16 ? ov::element::f16
                                                                       : ov::element::bf16;
    settings_.properties = {ov::hint::performance_mode(ov::hint::PerformanceMode::LATENCY),
                            ov::hint::inference_precision(settings_.precision)};
    if (kind != "CPU") return;
    // A CPU without float16 arithmetic would be given bfloat16, which has three bits fewer.
    const std::vector<std::string> abilities = core().get_property(kind, ov::device::capabilities);
    if (options.precision == SAMPAN_PRECISION_FP16 && std::ranges::count(abilities, ov::device::capability::FP16) == 0)
      settings_.properties[ov::hint::inference_precision.name()] = ov::element::f32;
    settings_.properties.insert({ov::inference_num_threads(options.threads), ov::hint::enable_cpu_pinning(false),
                                 ov::hint::dynamic_quantization_group_size(0)});
  }

  bool supports(const kit::Node& node, kit::Attributes& attributes) override { return supports_node(node, attributes); }
  std::unique_ptr<kit::Program> compile(const kit::Graph& graph) override {
    return std::make_unique<Program>(graph, settings_);
  }

 private:
  static constexpr std::string_view kinds[] = {"NPU", "GPU", "CPU"};

  /// Asks only for this kind, since listing all devices starts every driver.
  static void require_present(const std::string& kind, const std::string& target) {
    std::vector<std::string> numbers;
    try {
      numbers = core().get_property(kind, ov::available_devices);
    } catch (const ov::Exception& error) {
      throw std::runtime_error(missing(kind) + " (" + cause_of(error) + ")");
    }
    const auto is_target = [&](const std::string& number) { return target == kind || target == kind + "." + number; };
    if (std::ranges::none_of(numbers, is_target)) throw std::runtime_error(missing(kind));
  }

  Settings settings_;
};

}  // namespace
}  // namespace sampan::openvino

const SampanPlugin* sampan_plugin() { return sampan::kit::plugin<sampan::openvino::Device>(); }
