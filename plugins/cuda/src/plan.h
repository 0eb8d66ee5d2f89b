// What a piece of a model becomes for one set of shapes: steps over buffers that have no addresses yet.
#pragma once

#include <optional>
#include <span>

#include "gpu.h"
#include "sampan/plugin_kit.h"
#include "view.h"

namespace sampan::cuda {

inline Element element_of(const kit::Value& value) { return static_cast<Element>(value.type); }
static_assert(static_cast<int>(Element::float32) == SAMPAN_ELEMENT_FLOAT32);

struct Buffer {
  enum class Home : uint8_t {
    scratch,
    input,
    output,
    known,  ///< a constant or a folded value
    table,  ///< worked out with the plan
  };
  Home home;
  Element element;
  int64_t count;
  size_t slot = 0;   ///< among the inputs, outputs or tables; of a known buffer, the index of its value
  View source = {};  ///< of a known buffer: where its elements lie in that value
  bool feeds_product = false;

  size_t bytes() const { return static_cast<size_t>(count) * size_of(element); }
};

/// A link of an ending.
struct Stage {
  Link link;  ///< without its operands
  std::optional<View> other = {};
  std::optional<View> condition = {};
};

/// A library call that does all that its step does. The step's own kernel stands in if the call cannot be made.
struct Delegation {
  const char* library;
  std::shared_ptr<LibraryCall> call;
  uint32_t x_alignment, y_alignment, out_alignment;
  std::optional<View> c = {};
  std::optional<View> bias = {};
  std::optional<size_t> workspace = {};
};

/// One launch. The axes of `out` are the kernel's, as are those of its stages' views; they are aligned at the last.
struct Step {
  const char* name;
  Kernel kernel;            ///< without its operands and its ending
  std::vector<View> reads;  ///< for the kernel's operands, in their order
  View out = {};
  std::vector<Stage> stages = {};
  std::optional<Delegation> delegation = {};
  size_t node = 0;
  double flops = 0;
  bool can_fault = false;

  std::vector<View*> views();
};

struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<std::vector<std::byte>> tables = {};

  /// A view of all of a new scratch buffer.
  View add_scratch(Element element, const Sizes& shape, const Axes& order);
  Element element(const View& view) const { return buffers[view.buffer].element; }
};

/// A step that passes the elements of `x` to its ending.
Step copy_step(View x, bool as_reals);
bool is_copy(const Step& step);

/// Up to `max_axes` sizes or strides as a kernel takes them.
Space space_of(const Sizes& shape);
Steps steps_of(const View& view);

/// The step's kernel, given an address for each buffer.
Kernel encode(const Plan& plan, const Step& step, std::span<std::byte* const> addresses, Alarm alarm);

}  // namespace sampan::cuda
