// The plug-in as Sampan sees it.
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "lowering/delegation.h"
#include "lowering/ops.h"
#include "schedule.h"

namespace sampan::cuda {
namespace {

/// The position of an environment variable's value among `choices`, of which the first is the default.
size_t setting(const char* variable, std::initializer_list<std::string_view> choices) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return 0;
  if (const auto* found = std::ranges::find(choices, value); found != choices.end()) return found - choices.begin();
  std::string listed;
  for (const std::string_view choice : choices) (listed += listed.empty() ? "" : ", ") += choice;
  throw std::runtime_error(std::string(variable) + " must be one of " + listed);
}

struct Settings {
  Element product_element;
  LibraryUse libraries = static_cast<LibraryUse>(setting("SAMPAN_CUDA_LIBRARIES", {"auto", "always", "never"}));
  bool uses_graphs = setting("SAMPAN_CUDA_GRAPHS", {"on", "off"}) == 0;
};

Element product_element(SampanPrecision precision) {
  switch (precision) {
    case SAMPAN_PRECISION_FP32: return Element::float32;
    case SAMPAN_PRECISION_FP16: return Element::float16;
    case SAMPAN_PRECISION_BF16: return Element::bfloat16;
  }
  throw std::runtime_error("the precision must be fp32, fp16 or bf16");
}

int card_index(std::string_view target) {
  int index = 0;
  const auto [end, fault] = std::from_chars(target.data(), target.data() + target.size(), index);
  if (!target.empty() && (fault != std::errc() || end != target.data() + target.size() || index < 0))
    throw std::runtime_error("what follows the colon must be the number of a card, as in \"cuda:0\"");
  if (const size_t count = describe_cards().size(); static_cast<size_t>(index) >= count) {
    throw std::runtime_error("there is no card " + std::to_string(index) + "; use a number below " +
                             std::to_string(count) + ", or check CUDA_VISIBLE_DEVICES");
  }
  return index;
}

class Binding final : public kit::Binding {
 public:
  explicit Binding(std::shared_ptr<Schedule> schedule) : schedule_(std::move(schedule)) {
    scratch = schedule_->scratch();
  }

  void run(const kit::Run& run) override { schedule_->run(run); }

 private:
  std::shared_ptr<Schedule> schedule_;
};

class Program final : public kit::Program {
 public:
  Program(uint64_t number, MemoryPool& pool, const Settings& settings)
      : number_(number), weights_(pool), settings_(settings) {}

  std::unique_ptr<kit::Binding> bind(const kit::Graph& graph, kit::Context& any_context) override {
    auto& context = static_cast<Context&>(any_context);
    return std::make_unique<Binding>(context.schedules(number_).get(kit::shape_key(graph), [&] {
      Plan plan = lower(graph, settings_.product_element);
      delegate(plan, context.stream(), settings_.libraries);
      return std::make_shared<Schedule>(std::move(plan), graph, weights_, context, settings_.uses_graphs);
    }));
  }

 private:
  uint64_t number_;
  Weights weights_;
  Settings settings_;
};

class Device final : public kit::DeviceWithMemory {
 public:
  static std::vector<kit::Target> targets() {
    std::vector<kit::Target> all;
    for (const auto& [description, problem] : describe_cards())
      all.push_back({std::to_string(all.size()), description, problem});
    return all;
  }

  explicit Device(const SampanDeviceOptions& options)
      : settings_{product_element(options.precision)},
        card_(card_index(options.target)),
        gpu_(open_card(card_)),
        pool_(*gpu_) {}

  bool supports(const kit::Node& node, kit::Attributes& attributes) override { return is_supported(node, attributes); }
  std::unique_ptr<kit::Program> compile(const kit::Graph&) override {
    return std::make_unique<Program>(programs_++, pool_, settings_);
  }
  std::unique_ptr<kit::ContextWithMemory> create_memory_context() override { return std::make_unique<Context>(*gpu_); }

  DlpackDevice identify() const noexcept override { return {gpu_->dlpack_type(), card_}; }
  void* allocate(size_t bytes) override { return pool_.lend(bytes); }
  void release(void* address) noexcept override { pool_.take_back(address); }

 private:
  Settings settings_;
  int card_;
  std::unique_ptr<Gpu> gpu_;
  MemoryPool pool_;
  std::atomic<uint64_t> programs_ = 0;
};

}  // namespace
}  // namespace sampan::cuda

const SampanPlugin* sampan_plugin() { return sampan::kit::plugin<sampan::cuda::Device>(); }
