// Writing a device plug-in in C++20: classes over the C interface of plugin.h, whose rules hold here too. Header-only.
//
//   class MyDevice final : public sampan::kit::Device {   // or DeviceWithMemory
//    public:
//     static std::vector<sampan::kit::Target> targets();
//     explicit MyDevice(const SampanDeviceOptions& options);
//     ...
//   };
//   const SampanPlugin* sampan_plugin() { return sampan::kit::plugin<MyDevice>(); }
//
// Any exception becomes the user's DeviceError, except for those defined here.
#pragma once

#include <algorithm>
#include <cstdio>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sampan/plugin.h"
#include "sampan/strided.h"

namespace sampan::kit {

using Value = SampanValue;
using Node = SampanNode;
using Graph = SampanGraph;
using Integers = std::vector<std::int64_t>;

template <SampanPluginStatus Status>
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};
/// From `supports` or `bind`: leaves the node, or the piece with these shapes, to the cpu.
using Declined = Fault<SAMPAN_PLUGIN_DECLINED>;
using BadInput = Fault<SAMPAN_PLUGIN_BAD_INPUT>;
using OutOfMemory = Fault<SAMPAN_PLUGIN_OUT_OF_MEMORY>;
using Cancelled = Fault<SAMPAN_PLUGIN_CANCELLED>;

inline void decline_unless(bool condition, const char* reason) {
  if (!condition) throw Declined(reason);
}

inline std::span<const Value> values(const Graph& graph) { return {graph.values, graph.value_count}; }
inline std::span<const Node> nodes(const Graph& graph) { return {graph.nodes, graph.node_count}; }
inline std::span<const Value* const> inputs(const Graph& graph) { return {graph.inputs, graph.input_count}; }
inline std::span<const Value* const> outputs(const Graph& graph) { return {graph.outputs, graph.output_count}; }
inline std::span<const Value* const> operands(const Node& node) { return {node.operands, node.operand_count}; }
inline std::span<const Value* const> results(const Node& node) { return {node.results, node.result_count}; }
inline std::span<const Node* const> readers(const Value& value) { return {value.readers, value.reader_count}; }
inline std::string_view op(const Node& node) { return node.op; }
inline Integers shape(const Value& value) { return {value.shape, value.shape + value.rank}; }

/// The node into which the value's producer may be fused, or null if anything else needs the value.
inline const Node* sole_reader(const Value& value) {
  return value.reader_count == 1 && !value.is_output ? value.readers[0] : nullptr;
}

constexpr std::size_t size_of(SampanElementType type) {
  constexpr std::size_t sizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[type];
}

/// The number of elements. Every size must be known.
inline std::int64_t count(const Value& value) {
  std::int64_t total = 1;
  for (std::size_t axis = 0; axis < value.rank; ++axis) total *= value.shape[axis];
  return total;
}

inline std::size_t byte_size(const Value& value) {
  return static_cast<std::size_t>(count(value)) * size_of(value.type);
}

/// The elements of a constant or folded int32 or int64 value, such as a list of sizes.
inline Integers integers(const Value& value) {
  const auto widened = [&](const auto* first) { return Integers(first, first + count(value)); };
  return value.type == SAMPAN_ELEMENT_INT64 ? widened(static_cast<const std::int64_t*>(value.data))
                                            : widened(static_cast<const std::int32_t*>(value.data));
}

/// Whether a bound graph has an empty tensor other than a list of sizes.
inline bool meets_empty_tensor(const Graph& graph) {
  return std::ranges::any_of(values(graph), [](const Value& value) {
    const bool is_known = value.kind == SAMPAN_VALUE_CONSTANT || value.kind == SAMPAN_VALUE_FOLDED;
    const bool is_integer = value.type == SAMPAN_ELEMENT_INT32 || value.type == SAMPAN_ELEMENT_INT64;
    return count(value) == 0 && !(is_known && is_integer && value.rank == 1);
  });
}

/// Reads settings by name, and remembers which were read. One that is missing or of another kind throws Declined.
class Attributes {
 public:
  explicit Attributes(const Node& node) : Attributes({node.attributes, node.attribute_count}) {}
  /// What Sampan worked out for a node of a bound graph.
  static Attributes derived(const Node& node) { return Attributes({node.derived, node.derived_count}); }

  bool has(std::string_view name) const { return position(name) != all_.size(); }

  Integers integers(std::string_view name) {
    const SampanAttribute& found = read(name);
    if (found.text != nullptr || (found.integers == nullptr && found.count > 0)) refuse(name, "is not whole numbers");
    return {found.integers, found.integers + found.count};
  }
  Axes axes(std::string_view name) {
    const Integers all = integers(name);
    return {all.begin(), all.end()};
  }
  std::vector<double> reals(std::string_view name) {
    const SampanAttribute& found = read(name);
    if (found.text != nullptr) refuse(name, "is not numbers");
    return {found.reals, found.reals + found.count};
  }
  std::string_view text(std::string_view name) {
    const SampanAttribute& found = read(name);
    if (found.text == nullptr) refuse(name, "is not a text");
    return found.text;
  }
  std::int64_t integer(std::string_view name) { return only(integers(name), name); }
  double real(std::string_view name) { return only(reals(name), name); }
  double real(std::string_view name, double otherwise) { return has(name) ? real(name) : otherwise; }
  /// False if it is absent.
  bool flag(std::string_view name) { return has(name) && integer(name) != 0; }

  /// Counts these as read: the plug-in knows them, and handles every value that they can have.
  void accept(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (has(name)) read(name);
    }
  }

  void require_all_read() const {
    for (std::size_t i = 0; i < all_.size(); ++i) {
      if (!is_read_[i]) refuse(all_[i].name, "is unknown to the device");
    }
  }

 private:
  explicit Attributes(std::span<const SampanAttribute> all) : all_(all), is_read_(all.size()) {}

  [[noreturn]] static void refuse(std::string_view name, const char* fault) {
    throw Declined("attribute \"" + std::string(name) + "\" " + fault);
  }
  template <class T>
  static T only(const std::vector<T>& list, std::string_view name) {
    if (list.size() != 1) refuse(name, "is not one number");
    return list[0];
  }
  std::size_t position(std::string_view name) const {
    return std::ranges::find_if(all_, [&](const SampanAttribute& each) { return each.name == name; }) - all_.begin();
  }
  const SampanAttribute& read(std::string_view name) {
    const std::size_t at = position(name);
    if (at == all_.size()) refuse(name, "is missing");
    is_read_[at] = true;
    return all_[at];
  }

  std::span<const SampanAttribute> all_;
  std::vector<bool> is_read_;
};

inline bool is_max_pool(const Node& node) { return op(node) == "max_pool" || op(node) == "adaptive_max_pool"; }

/// A pool as most libraries take it: the result has floor((input + pads - kernel) / stride) + 1 positions.
struct PlainPool {
  Integers kernel, strides, pads_before, pads_after;
  bool counts_padding = false;  ///< an average divides by the whole kernel, not by what lies inside the input
};

/// For any pool of a bound graph, adaptive ones included. Throws Declined if it has no such form for these shapes.
inline PlainPool plain_pool(const Node& node) {
  Attributes given(node);
  Attributes derived = Attributes::derived(node);
  const bool is_adaptive = given.has("output");
  PlainPool pool;
  bool divides_by_inside = true;
  bool divides_by_kernel = true;
  for (std::size_t axis = 0; axis + 2 < node.operands[0]->rank; ++axis) {
    const std::int64_t input = node.operands[0]->shape[axis + 2];
    const std::int64_t output = node.results[0]->shape[axis + 2];
    decline_unless(!is_adaptive || input % output == 0, "the windows of an adaptive pool differ in size");
    const std::int64_t kernel = is_adaptive ? input / output : given.integers("kernel")[axis];
    const std::int64_t stride = is_adaptive ? kernel : given.integers("strides")[axis];
    const std::int64_t before = is_adaptive ? 0 : derived.integers("pads_before")[axis];
    pool.kernel.push_back(kernel);
    pool.strides.push_back(stride);
    pool.pads_before.push_back(before);
    pool.pads_after.push_back(std::max<std::int64_t>((output - 1) * stride + kernel - before - input, 0));
    decline_unless((input + before + pool.pads_after.back() - kernel) / stride + 1 == output, "a pool ends early");
    const Integers begins = derived.integers("begins" + std::to_string(axis));
    const Integers ends = derived.integers("ends" + std::to_string(axis));
    const Integers divisors = derived.integers("divisors" + std::to_string(axis));
    for (std::size_t i = 0; i < divisors.size(); ++i) {
      decline_unless(begins[i] < ends[i], "a pool's window holds only padding");
      divides_by_inside = divides_by_inside && divisors[i] == ends[i] - begins[i];
      divides_by_kernel = divides_by_kernel && divisors[i] == kernel;
    }
  }
  decline_unless(divides_by_inside || divides_by_kernel, "a pool counts only part of its padding");
  pool.counts_padding = !divides_by_inside;
  return pool;
}

/// Reads a pool's attributes, and says whether `plain_pool` can be expected to work for it.
inline bool is_plain_pool(const Node& node, Attributes& attributes) {
  if (!attributes.has("output")) {
    attributes.accept({"kernel", "strides", "dilations", "pads_before", "pads_after", "symmetric", "keeps_short"});
    const bool may_overhang = attributes.text("padding") == "ceil";
    return !(attributes.flag("counts_padding") && may_overhang && std::ranges::max(attributes.integers("strides")) > 1);
  }
  const std::int64_t* input = node.operands[0]->shape + 2;
  return std::ranges::all_of(attributes.integers("output"), [&](std::int64_t output) {
    const std::int64_t size = *input++;
    return output == 1 || (output > 0 && size > 0 && size % output == 0);
  });
}

/// The same for two bound graphs of one program exactly if their shapes and folded values are: a key for caches.
inline std::string shape_key(const Graph& graph) {
  std::string key;
  for (const Value& value : values(graph)) {
    if (value.kind == SAMPAN_VALUE_CONSTANT) continue;
    if (value.rank > 0) key.append(reinterpret_cast<const char*>(value.shape), value.rank * sizeof(std::int64_t));
    if (value.data != nullptr) key.append(static_cast<const char*>(value.data), byte_size(value));
  }
  return key;
}

/// Keeps the items that were used last. Threads may share it.
template <class Item>
class Cache {
 public:
  explicit Cache(std::size_t capacity) : capacity_(capacity) {}

  bool is_full_without(const std::string& key) {
    const std::lock_guard lock(mutex_);
    return entries_.size() == capacity_ && std::ranges::find(entries_, key, &Entry::first) == entries_.end();
  }

  /// The item for `key`, from `make()` if it is not there. Other callers wait meanwhile.
  template <class Make>
  Item get(const std::string& key, Make make) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) {
      entries_.emplace_front(key, make());
    } else {
      entries_.splice(entries_.begin(), entries_, found);
    }
    Item item = entries_.front().second;
    if (entries_.size() > capacity_) entries_.pop_back();
    return item;
  }

 private:
  using Entry = std::pair<std::string, Item>;
  std::size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> entries_;
};

struct Run : SampanRun {
  /// Throws Cancelled if the user asks for it. To be called between kernels.
  void check_not_stopped() const {
    if (should_stop(self)) throw Cancelled("the run was stopped");
  }
  bool is_profiled() const { return record != nullptr; }
  void profile(const Node& node, const std::string& kernel, double seconds, double flops = 0) const {
    if (is_profiled()) record(self, node.index, kernel.c_str(), seconds, flops);
  }
};

class Binding {
 public:
  virtual ~Binding() = default;
  virtual void run(const Run& run) = 0;

  /// The memory that each run needs. `Run::scratch` has an address for each entry.
  std::vector<SampanScratch> scratch;
};

class Context {
 public:
  virtual ~Context() = default;
};

class ContextWithMemory : public Context {
 public:
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void finish() = 0;
};

class Program {
 public:
  virtual ~Program() = default;
  /// `context` is one that this device's `create_context` made. Calls may overlap.
  virtual std::unique_ptr<Binding> bind(const Graph& graph, Context& context) = 0;
};

class Device {
 public:
  virtual ~Device() = default;
  /// May also throw Declined, to give a reason. A node with an attribute that this did not read is declined anyway.
  virtual bool supports(const Node& node, Attributes& attributes) = 0;
  virtual std::unique_ptr<Program> compile(const Graph& graph) = 0;
  virtual std::unique_ptr<Context> create_context() { return std::make_unique<Context>(); }
};

class DeviceWithMemory : public Device {
 public:
  struct DlpackDevice {
    std::int32_t type = 12;
    std::int32_t index = 0;
  };
  virtual DlpackDevice identify() const noexcept { return {}; }
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* address) noexcept = 0;
  virtual std::unique_ptr<ContextWithMemory> create_memory_context() = 0;
  std::unique_ptr<Context> create_context() final { return create_memory_context(); }
};

struct Target {
  std::string name;  ///< what follows the colon; may be empty
  std::string description;
  std::string problem = {};  ///< empty if it is usable
};

namespace detail {

template <class Work>
SampanPluginStatus guarded(SampanPluginError* error, Work work) noexcept {
  const auto report = [&](SampanPluginStatus status, const char* message) {
    std::snprintf(error->message, sizeof error->message, "%s", message);
    return status;
  };
  try {
    work();
    return SAMPAN_PLUGIN_OK;
  } catch (const Declined& fault) {
    return report(SAMPAN_PLUGIN_DECLINED, fault.what());
  } catch (const BadInput& fault) {
    return report(SAMPAN_PLUGIN_BAD_INPUT, fault.what());
  } catch (const OutOfMemory& fault) {
    return report(SAMPAN_PLUGIN_OUT_OF_MEMORY, fault.what());
  } catch (const Cancelled& fault) {
    return report(SAMPAN_PLUGIN_CANCELLED, fault.what());
  } catch (const std::bad_alloc&) {
    return report(SAMPAN_PLUGIN_OUT_OF_MEMORY, "an allocation failed");
  } catch (const std::exception& fault) {
    return report(SAMPAN_PLUGIN_FAILED, fault.what());
  } catch (...) {
    return report(SAMPAN_PLUGIN_FAILED, "an unknown exception was thrown");
  }
}

template <class Base, class Derived = Base>
Derived& as(void* handle) {
  return static_cast<Derived&>(*static_cast<Base*>(handle));
}

template <class Base>
void destroy(void* handle) {
  delete static_cast<Base*>(handle);
}

inline const SampanMemory* memory_table() {
  static const SampanMemory table{
      [](void* device, std::int32_t* type, std::int32_t* index) {
        const DeviceWithMemory::DlpackDevice found = as<Device, DeviceWithMemory>(device).identify();
        *type = found.type;
        *index = found.index;
      },
      [](void* device, std::size_t bytes, void** address, SampanPluginError* error) {
        return guarded(error, [&] { *address = as<Device, DeviceWithMemory>(device).allocate(bytes); });
      },
      [](void* device, void* address) { as<Device, DeviceWithMemory>(device).release(address); },
      [](void* context, void* to, const void* from, std::size_t bytes, SampanPluginError* error) {
        return guarded(error, [&] { as<Context, ContextWithMemory>(context).upload(to, from, bytes); });
      },
      [](void* context, void* to, const void* from, std::size_t bytes, SampanPluginError* error) {
        return guarded(error, [&] { as<Context, ContextWithMemory>(context).download(to, from, bytes); });
      },
      [](void* context, SampanPluginError* error) {
        return guarded(error, [&] { as<Context, ContextWithMemory>(context).finish(); });
      }};
  return &table;
}

}  // namespace detail

/// What `sampan_plugin` returns for a device class.
template <class TheDevice>
const SampanPlugin* plugin() {
  using detail::as;
  using detail::guarded;
  static const SampanPlugin table{
      SAMPAN_PLUGIN_VERSION,
      std::is_base_of_v<DeviceWithMemory, TheDevice> ? detail::memory_table() : nullptr,
      [](const SampanTargetList* list, SampanPluginError* error) {
        return guarded(error, [&] {
          for (const Target& target : TheDevice::targets()) {
            list->add(list->self, target.name.c_str(), target.description.c_str(),
                      target.problem.empty() ? nullptr : target.problem.c_str());
          }
        });
      },
      [](const SampanDeviceOptions* options, void** device, SampanPluginError* error) {
        return guarded(error, [&] { *device = static_cast<Device*>(new TheDevice(*options)); });
      },
      detail::destroy<Device>,
      [](void* device, const Node* node, SampanPluginError* error) {
        return guarded(error, [&] {
          Attributes attributes(*node);
          decline_unless(as<Device>(device).supports(*node, attributes), "");
          attributes.require_all_read();
        });
      },
      [](void* device, const Graph* graph, void** program, SampanPluginError* error) {
        return guarded(error, [&] { *program = as<Device>(device).compile(*graph).release(); });
      },
      detail::destroy<Program>,
      [](void* device, void** context, SampanPluginError* error) {
        return guarded(error, [&] { *context = as<Device>(device).create_context().release(); });
      },
      detail::destroy<Context>,
      [](void* program, void* context, const Graph* graph, SampanBound* bound, SampanPluginError* error) {
        return guarded(error, [&] {
          Binding* binding = as<Program>(program).bind(*graph, as<Context>(context)).release();
          *bound = {binding, binding->scratch.size(), binding->scratch.data()};
        });
      },
      detail::destroy<Binding>,
      [](void* binding, const SampanRun* run, SampanPluginError* error) {
        return guarded(error, [&] { as<Binding>(binding).run({*run}); });
      }};
  return &table;
}

}  // namespace sampan::kit
