// The device "onednn". It works on the host's memory, with OpenMP's threads.
#include <omp.h>

#include <chrono>

#include "operators.h"

namespace sampan::onednn {
namespace {

/// Of each piece. An older plan is dropped with its primitives and with the packed weights that only it used.
constexpr std::size_t max_plans = 8;

struct Settings {
  dnnl::engine engine;
  int threads;
  bool may_use_bfloat16;
};

/// OpenMP's thread count belongs to the calling thread, which is the user's.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) : previous_(omp_get_max_threads()) { omp_set_num_threads(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { omp_set_num_threads(previous_); }

 private:
  int previous_;
};

void* resolve(const Argument& argument, const kit::Run& run) {
  const Address& address = argument.address;
  const void* start = address.kind == Address::Kind::input     ? run.inputs[address.index]
                      : address.kind == Address::Kind::output  ? run.outputs[address.index]
                      : address.kind == Address::Kind::scratch ? run.scratch[address.index]
                                                               : address.data;
  return static_cast<char*>(const_cast<void*>(start)) + argument.offset;
}

class Binding final : public kit::Binding {
 public:
  Binding(const kit::Graph& graph, const Settings& settings, std::shared_ptr<const Plan> plan)
      : graph_(graph), threads_(settings.threads), stream_(settings.engine), plan_(std::move(plan)) {
    scratch = plan_->scratch;
    for (const Step& step : plan_->steps) {
      auto& memories = memories_.emplace_back();
      for (const Argument& each : step.arguments)
        memories.emplace(each.role, dnnl::memory(each.layout, settings.engine, DNNL_MEMORY_NONE));
    }
  }

  void run(const kit::Run& run) override {
    const ThreadCount threads(threads_);
    for (std::size_t i = 0; i < memories_.size(); ++i) {
      const Step& step = plan_->steps[i];
      run.check_not_stopped();
      const auto start = std::chrono::steady_clock::now();
      for (const Argument& each : step.arguments) memories_[i][each.role].set_data_handle(resolve(each, run));
      if (const Loop* loop = std::get_if<Loop>(&step.work)) {
        const auto floats = [&](int role) { return static_cast<float*>(memories_[i][role].get_data_handle()); };
        (*loop)(floats(DNNL_ARG_SRC), floats(DNNL_ARG_DST));
      } else {
        std::get<dnnl::primitive>(step.work).execute(stream_, memories_[i]);
        stream_.wait();
      }
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      run.profile(graph_.nodes[step.node], step.kernel, time.count(), step.flops);
    }
  }

 private:
  const kit::Graph& graph_;
  int threads_;
  dnnl::stream stream_;
  std::shared_ptr<const Plan> plan_;
  std::vector<std::unordered_map<int, dnnl::memory>> memories_;  ///< by step
};

class Program final : public kit::Program {
 public:
  explicit Program(const Settings& settings) : settings_(settings) {}

  std::unique_ptr<kit::Binding> bind(const kit::Graph& graph, kit::Context&) override {
    kit::decline_unless(!kit::meets_empty_tensor(graph), "a tensor is empty");
    return std::make_unique<Binding>(graph, settings_, plans_.get(kit::shape_key(graph), [&] { return plan(graph); }));
  }

 private:
  /// The cache runs one of these at a time.
  std::shared_ptr<const Plan> plan(const kit::Graph& graph) {
    const ThreadCount threads(settings_.threads);
    try {
      return std::make_shared<const Plan>(Planner(graph, settings_.engine, settings_.may_use_bfloat16, packed_).plan());
    } catch (const dnnl::error& error) {
      if (error.status == dnnl_out_of_memory) throw kit::OutOfMemory(error.what());
      throw kit::Declined(error.what());
    }
  }

  const Settings& settings_;
  PackedWeights packed_;
  kit::Cache<std::shared_ptr<const Plan>> plans_{max_plans};
};

class Device final : public kit::Device {
 public:
  static std::vector<kit::Target> targets() {
    const dnnl::version_t& version = *dnnl::version();
    return {{"", "oneDNN " + std::to_string(version.major) + "." + std::to_string(version.minor) + " on this CPU"}};
  }

  explicit Device(const SampanDeviceOptions& options)
      : settings_{{dnnl::engine::kind::cpu, 0}, options.threads, options.precision == SAMPAN_PRECISION_BF16} {
    if (*options.target != '\0') throw std::runtime_error(R"(it has no targets; use "onednn")");
    if (options.precision == SAMPAN_PRECISION_FP16) throw std::runtime_error(R"(use precision "fp32" or "bf16")");
  }

  bool supports(const Node& node, kit::Attributes& attributes) override { return supports_node(node, attributes); }
  std::unique_ptr<kit::Program> compile(const kit::Graph&) override { return std::make_unique<Program>(settings_); }

 private:
  Settings settings_;
};

}  // namespace
}  // namespace sampan::onednn

const SampanPlugin* sampan_plugin() { return sampan::kit::plugin<sampan::onednn::Device>(); }
