#include "plan.h"

namespace sampan::cuda {
namespace {

bool keeps_packs(int64_t step) { return step % lanes == 0; }

/// Gives a kernel its operands and its ending.
class Encoder {
 public:
  Encoder(const Plan& plan, const Step& step, std::span<std::byte* const> addresses)
      : plan_(plan), step_(step), addresses_(addresses) {}

  template <class Source>
  void fill(Pointwise<Source>& kernel) const {
    fill(kernel.source);
  }
  template <class Source>
  void fill(Grouped<Source>& kernel) const {
    fill(kernel.source);
  }
  template <int teams>
  void fill(Tiled<teams>& kernel) const {
    fill(kernel.factors);
  }
  template <class Source>
  void fill(Source& source) const {
    source.x = read(0);
  }
  void fill(Count&) const {}
  void fill(Dot& dot) const { fill(dot.factors); }
  void fill(Factors& factors) const {
    factors.x = read(0);
    factors.y = read(1);
  }
  void fill(Depthwise& depthwise) const {
    depthwise.x = read(0);
    depthwise.weights = read(1);
    depthwise.weights.is_packed &= depthwise.weights.element == Element::float32;
  }
  template <class Number>
  void fill(Gather<Number>& gather) const {
    gather.x = read(0);
    gather.x.is_packed &= keeps_packs(gather.step);
    gather.indices = read(1);
  }
  template <class Number>
  void fill(Reduce<Number>& reduce) const {
    reduce.x = read(0);
    reduce.x.is_packed &= std::ranges::all_of(reduce.term_steps.along, keeps_packs);
  }
  void fill(Resize& resize) const {
    resize.x = read(0);
    resize.table = static_cast<const Resize::Tap*>(read(1).data);
  }
  void fill(FindExtreme& find) const {
    find.x = read(0);
    find.x.is_packed &= keeps_packs(find.step);
  }

  Ending ending(Alarm alarm) const {
    Sizes packs = step_.out.rank() > 0 ? step_.out.shape : Sizes{1};
    const auto width = static_cast<int>(packs.back());
    packs.back() = blocks_for(width, lanes);
    Ending ending{space_of(packs), width, 0, {}, operand(step_.out), alarm};
    for (const Stage& stage : step_.stages) {
      Link& link = ending.links[ending.length++] = stage.link;
      if (stage.other) link.other = operand(*stage.other);
      if (stage.condition) link.condition = operand(*stage.condition);
    }
    return ending;
  }

 private:
  Operand read(size_t index) const { return operand(step_.reads[index]); }

  Operand operand(const View& view) const {
    const Element element = plan_.element(view);
    std::byte* data = addresses_[view.buffer] + view.offset * size_of(element);
    const Steps steps = steps_of(view);
    const bool is_packed = is_real(element) && steps.along[last_axis] == 1 &&
                           std::all_of(steps.along, steps.along + last_axis, keeps_packs) &&
                           reinterpret_cast<uintptr_t>(data) % (lanes * size_of(element)) == 0;
    return {data, steps, element, is_packed};
  }

  const Plan& plan_;
  const Step& step_;
  std::span<std::byte* const> addresses_;
};

}  // namespace

std::vector<View*> Step::views() {
  std::vector<View*> all{&out};
  const auto add = [&](std::optional<View>& view) {
    if (view) all.push_back(&*view);
  };
  for (View& read : reads) all.push_back(&read);
  for (Stage& stage : stages) {
    add(stage.other);
    add(stage.condition);
  }
  if (delegation) add(delegation->bias);
  return all;
}

View Plan::add_scratch(Element element, const Sizes& shape, const Axes& order) {
  buffers.push_back({Buffer::Home::scratch, element, product(shape)});
  return View::dense(buffers.size() - 1, shape, order);
}

Step copy_step(View x, bool as_reals) {
  return {"elementwise", as_reals ? Kernel(Pointwise<Copy<float>>{}) : Pointwise<Copy<int64_t>>{}, {std::move(x)}};
}

bool is_copy(const Step& step) {
  return std::holds_alternative<Pointwise<Copy<float>>>(step.kernel) ||
         std::holds_alternative<Pointwise<Copy<int64_t>>>(step.kernel);
}

Space space_of(const Sizes& shape) {
  Space space{{}, static_cast<int>(product(shape))};
  for (size_t axis = 0; axis < shape.size(); ++axis) space.sizes[max_axes - shape.size() + axis] = Divisor(shape[axis]);
  return space;
}

Steps steps_of(const View& view) {
  Steps steps{};
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1) steps.along[max_axes - view.rank() + axis] = static_cast<int>(view.strides[axis]);
  }
  return steps;
}

Kernel encode(const Plan& plan, const Step& step, std::span<std::byte* const> addresses, Alarm alarm) {
  const Encoder encoder(plan, step, addresses);
  Kernel kernel = step.kernel;
  std::visit(
      [&](auto& parameters) {
        encoder.fill(parameters);
        parameters.ending = encoder.ending(alarm);
      },
      kernel);
  return kernel;
}

}  // namespace sampan::cuda
