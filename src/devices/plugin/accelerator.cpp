#include "devices/plugin/accelerator.h"

#include <algorithm>
#include <exception>

#include "devices/plugin/loader.h"
#include "devices/profiling.h"

namespace sampan::plugin {
namespace {

/// The node in a graph of its own.
ir::Graph alone(const ir::Node& node) {
  ir::Graph graph;
  std::vector<ir::Value> operands;
  for (const ir::Value operand : node.operands()) {
    operands.push_back(operand.is_constant() ? graph.copy(operand.node(), {})[0]
                                             : graph.add_input(text(operands.size()), operand.type()));
  }
  for (const ir::Value result : graph.copy(node, std::move(operands))) graph.add_output(text(result.index()), result);
  return graph;
}

/// Answers a plug-in's calls during one run. It keeps any exception until the plug-in has returned.
struct Callbacks {
  const Accelerator& device;
  const Outline& outline;
  const RunOptions& options;
  std::exception_ptr fault = nullptr;

  template <class Work>
  static bool faults(void* self, Work work) noexcept {
    auto& own = *static_cast<Callbacks*>(self);
    try {
      if (!own.fault) work(own);
    } catch (...) {
      own.fault = std::current_exception();
    }
    return own.fault != nullptr;
  }

  static bool should_stop(void* self) {
    return faults(self, [](Callbacks& own) { check_not_stopped(own.options); });
  }

  static void record(void* self, size_t node, const char* kernel, double seconds, double flops) {
    faults(self, [&](Callbacks& own) {
      require<DeviceError>(node < own.outline.nodes.size(), "device ", quote(own.device.name()),
                           " reports the time of a node that it was not given");
      own.options.profile->push_back(profile_entry(*own.outline.nodes[node].instruction->node,
                                                   text(own.device.name(), " ", kernel), seconds, flops));
    });
  }
};

}  // namespace

Accelerator::Accelerator(std::string name, SampanPrecision precision, int threads)
    : name_(std::move(name)), table_(load(name_.substr(0, name_.find(':')))) {
  const size_t colon = name_.find(':');
  const std::string target = colon == std::string::npos ? "" : name_.substr(colon + 1);
  require<DeviceError>(target.find('\0') == std::string::npos, "device ", quote(name_), " is not available");
  const SampanDeviceOptions options{target.c_str(), precision, threads};
  void* device = nullptr;
  call(table_.open, &options, &device);
  device_ = {device, table_.close};
}

void Accelerator::raise(SampanPluginStatus status, const SampanPluginError& error) const {
  if (status == SAMPAN_PLUGIN_BAD_INPUT) throw InputError(message_of(error));
  require<DeviceError>(status != SAMPAN_PLUGIN_OUT_OF_MEMORY, "device ", quote(name_),
                       " is out of memory: ", message_of(error),
                       "; use smaller inputs or fewer runs at once, or free some of its memory");
  fail<DeviceError>("device ", quote(name_), ": ", message_of(error));
}

MemoryPlace Accelerator::memory_place() const {
  MemoryPlace place;
  if (has_memory()) table_.memory->identify(device_.get(), &place.type, &place.index);
  return place;
}

std::shared_ptr<std::byte> Accelerator::allocate(size_t bytes) const {
  void* address = nullptr;
  call(table_.memory->allocate, device_.get(), bytes, &address);
  return {static_cast<std::byte*>(address),
          [device = device_, release = table_.memory->release](std::byte* block) { release(device.get(), block); }};
}

std::optional<std::string> Accelerator::objection(const ir::Node& node) const {
  const Outline outline(alone(node), false);
  const Description description(outline);
  for (const SampanNode& shown : std::span(description.graph().nodes, description.graph().node_count)) {
    SampanPluginError error{};
    const SampanPluginStatus status = table_.supports(device_.get(), &shown, &error);
    if (status == SAMPAN_PLUGIN_OK) continue;
    if (status != SAMPAN_PLUGIN_DECLINED) raise(status, error);
    const std::string reason = message_of(error);
    return reason.empty() ? text("the device has no ", shown.op, " for these operands") : reason;
  }
  return std::nullopt;
}

std::unique_ptr<Program> Accelerator::compile(ir::Graph piece, bool is_repeated) const {
  auto outline = std::make_unique<const Outline>(std::move(piece), is_repeated);
  return outline->nodes.empty() ? nullptr : std::make_unique<Program>(*this, device_.get(), std::move(outline));
}

Context::Context(const Accelerator& device) : device_(device), handle_(nullptr, device.table().destroy_context) {
  void* context = nullptr;
  device.call(device.table().create_context, device.device_.get(), &context);
  handle_.reset(context);
}

void Context::upload(const Tensor& from, Tensor& to) const {
  if (from.size() > 0)
    device_.call(device_.table().memory->upload, handle(), to.bytes(), from.bytes(), from.byte_size());
}

void Context::download(const Tensor& from, Tensor& to) const {
  if (from.size() > 0)
    device_.call(device_.table().memory->download, handle(), to.bytes(), from.bytes(), from.byte_size());
}

void Context::finish() const {
  if (device_.has_memory()) device_.call(device_.table().memory->finish, handle());
}

class Program::Bound final : public Binding {
 public:
  Bound(const Program& program, ir::Tensors inputs, const Context& context)
      : program_(program),
        outline_(*program.outline_),
        facts_(outline_.specializer.specialize(inputs)),
        description_(outline_, &facts_),
        handle_(nullptr, program.device_.table().destroy_binding),
        inputs_(outline_.inputs.size()),
        outputs_(outline_.outputs.size()) {
    const Accelerator& device = program.device_;
    SampanBound bound{};
    SampanPluginError error{};
    const SampanPluginStatus status =
        device.table().bind(program.handle_.get(), context.handle(), &description_.graph(), &bound, &error);
    require<DeclinedError>(status != SAMPAN_PLUGIN_DECLINED, "fallback is off, and device ", quote(device.name()),
                           " declines these inputs: ", message_of(error));
    if (status != SAMPAN_PLUGIN_OK) device.raise(status, error);
    handle_.reset(bound.binding);
    // With every size a multiple of the alignment, so is every offset.
    for (const SampanScratch& buffer : std::span(bound.scratch, bound.scratch_count)) {
      const int64_t bytes = round_up(static_cast<int64_t>(buffer.bytes), SAMPAN_PLUGIN_ALIGNMENT);
      scratch_.push_back({static_cast<size_t>(bytes), buffer.first, buffer.last});
    }
    buffers_.resize(scratch_.size());
    for (const size_t slot : outline_.specializer.output_slots()) types_.push_back(facts_.type(slot));
  }

  const std::vector<ir::Type>& output_types() const override { return types_; }
  std::span<const Lifetime> scratch() const override { return scratch_; }

  void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const> buffers,
           const RunOptions& options) override {
    check_not_stopped(options);
    for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = inputs[outline_.inputs[i]].bytes();
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = outputs[outline_.outputs[i]].bytes();
    std::ranges::copy(buffers, buffers_.begin());
    if (outputs.size() > outputs_.size()) fill_folded(outputs);

    const Accelerator& device = program_.device_;
    Callbacks callbacks{device, outline_, options};
    const SampanRun run{inputs_.data(),         outputs_.data(),
                        buffers_.data(),        &callbacks,
                        Callbacks::should_stop, options.profile != nullptr ? Callbacks::record : nullptr};
    SampanPluginError error;
    error.message[0] = '\0';
    const SampanPluginStatus status = device.table().run(handle_.get(), &run, &error);
    if (callbacks.fault) std::rethrow_exception(callbacks.fault);
    if (status != SAMPAN_PLUGIN_OK) device.raise(status, error);
  }

 private:
  void fill_folded(std::span<Tensor> outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (program_.writes(i)) continue;
      const size_t slot = outline_.specializer.output_slots()[i];
      const ir::Value value = outline_.specializer.values()[slot];
      const Tensor known = value.is_constant() ? value.tensor() : facts_.tensor(slot);
      std::copy_n(known.bytes(), known.byte_size(), outputs[i].bytes());
    }
  }

  const Program& program_;
  const Outline& outline_;
  ir::Specializer::Facts facts_;
  Description description_;
  Handle handle_;
  std::vector<ir::Type> types_;
  std::vector<Lifetime> scratch_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<void*> buffers_;
};

Program::Program(const Accelerator& device, void* opened, std::unique_ptr<const Outline> outline)
    : device_(device),
      outline_(std::move(outline)),
      description_(*outline_),
      handle_(nullptr, device.table().destroy_program) {
  void* program = nullptr;
  device.call(device.table().compile, opened, &description_.graph(), &program);
  handle_.reset(program);
}

bool Program::reads(size_t input) const { return std::ranges::binary_search(outline_->inputs, input); }

bool Program::writes(size_t output) const { return std::ranges::binary_search(outline_->outputs, output); }

std::unique_ptr<Binding> Program::bind(ir::Tensors inputs, const Context& context) const {
  return std::make_unique<Bound>(*this, inputs, context);
}

}  // namespace sampan::plugin
