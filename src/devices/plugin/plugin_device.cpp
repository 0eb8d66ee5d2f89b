#include "devices/plugin/plugin_device.h"

#include <algorithm>
#include <exception>
#include <mutex>

#include "devices/plugin/description.h"
#include "devices/plugin/loader.h"
#include "devices/profiling.h"

namespace sampan::plugin {
namespace {

/// Something that a plug-in made and will destroy.
using Handle = std::unique_ptr<void, void (*)(void*)>;

/// A device as its plug-in has opened it.
struct Opened {
  std::string name;
  const SampanPlugin& table;
  std::shared_ptr<void> handle = nullptr;

  /// Calls a function of the plug-in, and throws what its status stands for. If it may decline, that is no error, and
  /// the result is its reason.
  template <bool MayDecline = false, class Function, class... Arguments>
  std::optional<std::string> call(Function function, Arguments... arguments) const {
    SampanPluginError error;
    error.message[0] = '\0';
    const SampanPluginStatus status = function(arguments..., &error);
    if (status == SAMPAN_PLUGIN_OK) return std::nullopt;
    if (MayDecline && status == SAMPAN_PLUGIN_DECLINED) return message_of(error);
    if (status == SAMPAN_PLUGIN_BAD_INPUT) throw InputError(message_of(error));
    require<DeviceError>(status != SAMPAN_PLUGIN_OUT_OF_MEMORY, "device ", quote(name),
                         " is out of memory: ", message_of(error),
                         "; use smaller inputs or fewer runs at once, or free some of its memory");
    fail<DeviceError>("device ", quote(name), ": ", message_of(error));
  }

  /// What `create` gives in its last parameter before the error.
  template <class Function, class... Arguments>
  Handle make(Function create, void (*destroy)(void*), Arguments... arguments) const {
    void* made = nullptr;
    call(create, arguments..., &made);
    return {made, destroy};
  }
};

/// Answers a plug-in's calls during one run. It keeps any exception until the plug-in has returned.
struct Callbacks {
  const Opened& device;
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
      require<DeviceError>(node < own.outline.nodes.size(), "device ", quote(own.device.name),
                           " reports the time of a node that it was not given");
      own.options.profile->push_back(profile_entry(*own.outline.nodes[node].instruction->node,
                                                   text(own.device.name, " ", kernel), seconds, flops));
    });
  }
};

class PluginContext final : public Context {
 public:
  explicit PluginContext(const Opened& device)
      : device_(device),
        handle_(device.make(device.table.create_context, device.table.destroy_context, device.handle.get())) {}

  void* handle() const { return handle_.get(); }

  std::shared_ptr<std::byte> allocate(size_t bytes) const override {
    void* address = nullptr;
    device_.call(device_.table.memory->allocate, device_.handle.get(), bytes, &address);
    return {static_cast<std::byte*>(address), [device = device_.handle, release = device_.table.memory->release](
                                                  std::byte* block) { release(device.get(), block); }};
  }
  void upload(const Tensor& from, Tensor& to) const override {
    device_.call(device_.table.memory->upload, handle(), to.bytes(), from.bytes(), from.byte_size());
  }
  void download(const Tensor& from, Tensor& to) const override {
    device_.call(device_.table.memory->download, handle(), to.bytes(), from.bytes(), from.byte_size());
  }
  void finish() const override { device_.call(device_.table.memory->finish, handle()); }

 private:
  const Opened& device_;
  Handle handle_;
};

class PluginBinding final : public Binding {
 public:
  PluginBinding(const Opened& device, const Outline& outline, ir::Tensors inputs)
      : device_(device),
        outline_(outline),
        facts_(outline.specializer.specialize(inputs)),
        description_(outline, &facts_),
        handle_(nullptr, device.table.destroy_binding),
        inputs_(outline.inputs.size()),
        outputs_(outline.outputs.size()) {
    for (const size_t slot : outline.specializer.output_slots()) types_.push_back(facts_.type(slot));
  }

  /// Has the plug-in bind these shapes. Returns its reason if it declines them.
  std::optional<std::string> offer(void* program, void* context) {
    SampanBound bound{};
    if (auto reason = device_.call<true>(device_.table.bind, program, context, &description_.graph(), &bound))
      return reason;
    handle_.reset(bound.binding);
    // With every size a multiple of the alignment, so is every offset.
    for (const SampanScratch& buffer : std::span(bound.scratch, bound.scratch_count)) {
      const int64_t bytes = round_up(static_cast<int64_t>(buffer.bytes), SAMPAN_PLUGIN_ALIGNMENT);
      scratch_.push_back({static_cast<size_t>(bytes), buffer.first, buffer.last});
    }
    buffers_.resize(scratch_.size());
    return std::nullopt;
  }

  const std::vector<ir::Type>& output_types() const override { return types_; }
  std::span<const Lifetime> scratch() const override { return scratch_; }
  bool uses_device_memory() const override { return device_.table.memory != nullptr; }

  void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const> buffers,
           const RunOptions& options) override {
    check_not_stopped(options);
    for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = inputs[outline_.inputs[i]].bytes();
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = outputs[outline_.outputs[i]].bytes();
    std::ranges::copy(buffers, buffers_.begin());
    if (outputs.size() > outputs_.size()) fill_folded(outputs);

    Callbacks callbacks{device_, outline_, options};
    const SampanRun run{inputs_.data(),         outputs_.data(),
                        buffers_.data(),        &callbacks,
                        Callbacks::should_stop, options.profile != nullptr ? Callbacks::record : nullptr};
    device_.call([&](SampanPluginError* error) {
      const SampanPluginStatus status = device_.table.run(handle_.get(), &run, error);
      if (callbacks.fault) std::rethrow_exception(callbacks.fault);
      return status;
    });
  }

 private:
  void fill_folded(std::span<Tensor> outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (std::ranges::binary_search(outline_.outputs, i)) continue;
      const size_t slot = outline_.specializer.output_slots()[i];
      const ir::Value value = outline_.specializer.values()[slot];
      const Tensor known = value.is_constant() ? value.tensor() : facts_.tensor(slot);
      std::copy_n(known.bytes(), known.byte_size(), outputs[i].bytes());
    }
  }

  const Opened& device_;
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

class PluginProgram final : public Program {
 public:
  /// `fallback`, unless it is null, compiles the piece too if the plug-in ever declines its shapes.
  PluginProgram(const Opened& device, std::unique_ptr<const Outline> outline, const Device* fallback)
      : device_(device),
        outline_(std::move(outline)),
        description_(*outline_),
        handle_(device.make(device.table.compile, device.table.destroy_program, device.handle.get(),
                            &description_.graph())),
        fallback_(fallback) {}

  std::unique_ptr<Binding> bind(ir::Tensors inputs, int threads, const Context* context) const override {
    auto binding = std::make_unique<PluginBinding>(device_, *outline_, inputs);
    const auto reason = binding->offer(handle_.get(), static_cast<const PluginContext*>(context)->handle());
    if (!reason) return binding;
    require<UnsupportedError>(fallback_ != nullptr, "fallback is off, and device ", quote(device_.name),
                              " declines these inputs: ", *reason);
    std::call_once(declined_, [&] { on_host_ = fallback_->compile(outline_->graph.clone(), outline_->is_repeated); });
    return on_host_->bind(inputs, threads, nullptr);
  }

  // The other inputs only decide sizes, and the other outputs come from shapes.
  bool reads_in_device_memory(size_t i) const override { return std::ranges::binary_search(outline_->inputs, i); }
  bool writes_in_device_memory(size_t i) const override { return std::ranges::binary_search(outline_->outputs, i); }

 private:
  const Opened& device_;
  std::unique_ptr<const Outline> outline_;
  Description description_;
  Handle handle_;
  const Device* fallback_;
  mutable std::once_flag declined_;
  mutable std::unique_ptr<Program> on_host_;
};

class PluginDevice final : public Device {
 public:
  PluginDevice(Opened device, std::unique_ptr<Device> host, bool may_fall_back)
      : device_(std::move(device)), host_(std::move(host)), may_fall_back_(may_fall_back) {}

  std::string_view name() const override { return device_.name; }
  const Device& host() const override { return *host_; }
  std::unique_ptr<Context> make_context() const override { return std::make_unique<PluginContext>(device_); }

  std::optional<MemoryPlace> memory() const override {
    if (device_.table.memory == nullptr) return std::nullopt;
    MemoryPlace place;
    device_.table.memory->identify(device_.handle.get(), &place.type, &place.index);
    return place;
  }

  std::optional<std::string> objection(const ir::Node& node) const override {
    const Outline outline(alone(node), false);
    const Description description(outline);
    for (const SampanNode& shown : std::span(description.graph().nodes, description.graph().node_count)) {
      if (const auto reason = device_.call<true>(device_.table.supports, device_.handle.get(), &shown))
        return reason->empty() ? text("the device has no ", shown.op, " for these operands") : *reason;
    }
    return std::nullopt;
  }

  std::unique_ptr<Program> compile(ir::Graph piece, bool is_repeated) const override {
    auto outline = std::make_unique<const Outline>(std::move(piece), is_repeated);
    if (outline->nodes.empty()) return host_->compile(outline->graph.clone(), is_repeated);  // binding does it all
    return std::make_unique<PluginProgram>(device_, std::move(outline), may_fall_back_ ? host_.get() : nullptr);
  }

 private:
  Opened device_;
  std::unique_ptr<Device> host_;
  bool may_fall_back_;
};

}  // namespace

std::unique_ptr<Device> make_device(const Settings& settings,
                                    FunctionRef<std::unique_ptr<Device>(Settings)> make_host) {
  const std::string& name = settings.options.device;
  const size_t colon = name.find(':');
  Opened device{name, load(name.substr(0, colon))};
  const std::string target = colon == std::string::npos ? "" : name.substr(colon + 1);
  require<DeviceError>(target.find('\0') == std::string::npos, "device ", quote(name), " is not available");
  require<InputError>(settings.options.bfloat16_op_types.empty(), "bfloat16_op_types does not apply to device ",
                      quote(name));
  const SampanPrecision precision = settings.precision == Precision::fp16   ? SAMPAN_PRECISION_FP16
                                    : settings.precision == Precision::bf16 ? SAMPAN_PRECISION_BF16
                                                                            : SAMPAN_PRECISION_FP32;
  const SampanDeviceOptions options{target.c_str(), precision, settings.threads};
  device.handle = device.make(device.table.open, device.table.close, &options);

  Settings host = settings;
  if (precision != SAMPAN_PRECISION_FP32) host.precision = Precision::fp32;
  return std::make_unique<PluginDevice>(std::move(device), make_host(std::move(host)), settings.options.fallback);
}

}  // namespace sampan::plugin
