#include "lowering/delegation.h"

#include <utility>

namespace sampan::cuda {
namespace {

constexpr int64_t max_batch = 65535;  // some algorithms put it on an axis of the grid that ends there

/// Null for any other step. A thin product is bound by memory, so only a test would give it away.
const Factors* factors_of(const Step& step, LibraryUse use) {
  if (const auto* tall = std::get_if<TallTiles>(&step.kernel)) return &tall->factors;
  if (const auto* deep = std::get_if<DeepTiles>(&step.kernel)) return &deep->factors;
  const auto* thin = std::get_if<Grouped<Dot>>(&step.kernel);
  return thin != nullptr && use == LibraryUse::always ? &thin->source.factors : nullptr;
}

/// In float32 the libraries' wide tiles idle on a narrow layer, which is bound by memory anyway. Tensor cores win
/// sooner.
bool is_large(const Step& step, Element element) {
  const bool is_half = element != Element::float32;
  return step.flops >= least_library_flops && step.reads[1].shape.back() >= (is_half ? 32 : 64) &&
         step.out.shape.back() >= (is_half ? 16 : 48);
}

bool has_one_tap(const Slide& slide, const Divisor& spacing, int64_t output) {
  return slide.taps == 1 && slide.stride == 1 && slide.before == 0 && spacing.value == 1 && slide.length == output;
}

/// cuDNN pads both ends alike, and drops a last window that does not fit.
std::optional<Convolution::Axis> convolution_axis(const Slide& slide, const Divisor& spacing, int64_t output) {
  const int64_t room = int64_t{slide.length} + 2 * slide.before - (slide.taps - 1) * slide.dilation - 1;
  if (spacing.value != 1 || slide.dilation < 1 || room < 0 || room / slide.stride + 1 != output) return std::nullopt;
  return Convolution::Axis{slide.length, static_cast<int>(output), slide.taps,
                           slide.stride, slide.dilation,           slide.before};
}

/// The largest power of two, up to that of every buffer, that divides these numbers of bytes.
uint32_t alignment_of(std::initializer_list<int64_t> distances) {
  int64_t bits = SAMPAN_PLUGIN_ALIGNMENT;
  for (const int64_t distance : distances) bits |= distance;
  return static_cast<uint32_t>(bits & -bits);
}

/// A stack of matrices (batch, rows, columns) with dense rows, which to cuBLASLt are columns.
std::optional<Matrix> with_dense_rows(const View& stack, Element element) {
  const int64_t columns = stack.shape[2];
  const int64_t leading = stack.shape[1] > 1 ? stack.strides[1] : columns;
  const int64_t batch_step = stack.shape[0] > 1 ? stack.strides[0] : 0;
  if ((columns > 1 && stack.strides[2] != 1) || leading < columns || batch_step < 0) return std::nullopt;
  const int size = size_of(element);
  return Matrix{element, columns,    stack.shape[1],
                leading, batch_step, alignment_of({stack.offset * size, batch_step * size})};
}

class Delegator {
 public:
  Delegator(Plan& plan, Stream& stream) : plan_(plan), stream_(stream) {}

  /// Adds the step to the plan, followed by one for whatever part of its ending the library cannot do.
  void add(Step step, const Factors& factors) {
    if (offer(step, factors)) return keep(std::move(step));
    Step bare = step;
    bare.stages.clear();
    // The sums reach their ending unrounded. cuDNN writes its operands' type, so in half precision it declines this.
    bare.out = plan_.add_scratch(Element::float32, step.out.shape, batch_first(step));
    if (!offer(bare, factors)) return keep(std::move(step));

    Step ending = copy_step(bare.out, true);
    ending.out = std::move(step.out);
    ending.stages = std::move(step.stages);
    ending.node = step.node;
    simplify(ending.views());
    keep(std::move(bare));
    keep(std::move(ending));
  }

 private:
  static bool is_plain(const Step& step, const Factors& factors) {
    return has_one_tap(factors.down, factors.spacing_down, step.out.shape[height_axis]) &&
           has_one_tap(factors.across, factors.spacing_across, step.out.shape[width_axis]);
  }

  /// The axes along which the second factor changes, then the others.
  static Axes batch_first(const Step& step) {
    Axes order = row_major(max_axes);
    std::ranges::stable_partition(order, [&](int axis) { return changes_along(step.reads[1], axis); });
    return order;
  }

  void keep(Step step) {
    if (step.delegation) {
      if (const auto bytes = static_cast<int64_t>(step.delegation->call->workspace_bytes()))
        step.delegation->workspace = plan_.add_scratch(Element::uint8, {bytes}, {0}).buffer;
    }
    plan_.steps.push_back(std::move(step));
  }

  bool offer(Step& step, const Factors& factors) {
    if (!is_plain(step, factors)) return offer_convolution(step, factors);
    const Sizes& shape = step.out.shape;
    int64_t batch = 1;
    for (int axis = 0; axis < width_axis; ++axis) batch *= changes_along(step.reads[1], axis) ? shape[axis] : 1;
    const int64_t all_outer = step.out.count() / shape[width_axis] / shape[last_axis];
    return offer_gemm(step, batch_first(step), batch) ||
           (all_outer != batch && offer_gemm(step, row_major(max_axes), all_outer));
  }

  /// With the axes in this `order`, the leading ones make a batch of this size and the next ones the rows.
  bool offer_gemm(Step& step, const Axes& order, int64_t batch) {
    const int64_t columns = step.out.shape.back();
    const int64_t rows = step.out.count() / batch / columns;
    const int64_t depth = step.reads[1].shape.back();
    const Element element = plan_.element(step.reads[0]);
    const Element result = plan_.element(step.out);
    if (batch > max_batch || (result != element && result != Element::float32)) return false;

    Sizes spread = step.out.shape;
    spread[width_axis] = columns;
    spread[last_axis] = depth;
    const int64_t repeats = product(spread) / batch / columns / depth;
    const auto x = step.reads[0].permuted(order).reshaped({batch, rows, depth});
    const auto y = step.reads[1].broadcast_to(spread).permuted(order).reshaped({batch, repeats, columns, depth});
    const auto out = step.out.permuted(order).reshaped({batch, rows, columns});
    if (!x || !y || !out) return false;

    // In column-major terms, the result is the transpose of y's (columns, terms) times that of x.
    const auto as_matrix = [&](const View& stack, bool& is_turned) {
      const std::optional<Matrix> straight = with_dense_rows(stack, element);
      is_turned = !straight;
      return straight ? straight : with_dense_rows(stack.permuted({0, 2, 1}), element);
    };
    bool x_is_turned = false;
    bool y_is_turned = false;
    const std::optional<Matrix> a = as_matrix(y->permuted({0, 2, 3}), y_is_turned);
    const std::optional<Matrix> b = as_matrix(*x, x_is_turned);
    const std::optional<Matrix> d = with_dense_rows(*out, result);
    if (!a || !b || !d) return false;

    Gemm gemm{*a, *b, *d, !y_is_turned, x_is_turned, static_cast<int>(batch), 1, false, false};
    Delegation delegation{"cuBLASLt", nullptr, b->alignment, a->alignment, d->alignment};
    if (!absorb_ending(step, gemm, delegation)) return false;
    delegation.call = stream_.prepare(gemm);
    if (delegation.call) step.delegation = std::move(delegation);
    return step.delegation.has_value();
  }

  /// cuBLASLt can scale, and add a bias and a residual. Its relu is left alone: it is max(x, 0), which may drop a NaN.
  bool absorb_ending(const Step& step, Gemm& gemm, Delegation& delegation) const {
    for (const Stage& stage : step.stages) {
      if (stage.link.result != Element::float32) return false;
      const bool adds = stage.link.function == Function::add && stage.other;
      if (stage.link.function == Function::multiply && !stage.other && &stage == step.stages.data()) {
        gemm.alpha = stage.link.a;
        if (gemm.alpha == 0) return false;  // the library would not read the factors, and miss their NaNs
      } else if (adds && !delegation.bias && is_bias(*stage.other, gemm.d.element)) {
        delegation.bias = stage.other;
      } else if (adds && !delegation.c && lies_like(*stage.other, step.out, gemm.d.alignment)) {
        delegation.c = stage.other;
      } else {
        return false;
      }
    }
    gemm.adds_bias = delegation.bias.has_value();
    gemm.adds_c = delegation.c.has_value();
    return true;
  }

  /// The library wants it in the result's type, and rounding it to that would change the sum.
  bool is_bias(const View& view, Element result) const {
    const Steps steps = steps_of(view);
    return plan_.element(view) == result && view.offset == 0 && steps.along[last_axis] == 1 &&
           std::ranges::count(steps.along, 0) == last_axis;
  }

  bool lies_like(const View& view, const View& out, uint32_t alignment) const {
    const Element element = plan_.element(view);
    return element == plan_.element(out) && std::ranges::equal(steps_of(view).along, steps_of(out).along) &&
           view.offset * size_of(element) % alignment == 0;
  }

  bool offer_convolution(Step& step, const Factors& factors) {
    const View& x = step.reads[0];
    const Sizes& shape = step.out.shape;
    const Element element = plan_.element(x);
    const auto down = convolution_axis(factors.down, factors.spacing_down, shape[height_axis]);
    const auto across = convolution_axis(factors.across, factors.spacing_across, shape[width_axis]);
    if (!down || !across || !step.stages.empty() || shape[1] != 1 || plan_.element(step.out) != element) return false;
    if (!x.is_row_major() || !step.reads[1].is_row_major() || !step.out.is_row_major()) return false;

    const Convolution convolution{
        element, static_cast<int>(shape[2]), static_cast<int>(x.shape.back()), static_cast<int>(shape.back()), *down,
        *across};
    if (std::shared_ptr<LibraryCall> call = stream_.prepare(convolution))
      step.delegation = {"cuDNN", std::move(call), library_alignment, library_alignment, library_alignment};
    return step.delegation.has_value();
  }

  Plan& plan_;
  Stream& stream_;
};

}  // namespace

void delegate(Plan& plan, Stream& stream, LibraryUse use) {
  if (use == LibraryUse::never) return;
  Delegator delegator(plan, stream);
  for (Step& step : std::exchange(plan.steps, {})) {
    const Factors* factors = factors_of(step, use);
    const bool is_offered = factors != nullptr && plan.element(step.reads[0]) == plan.element(step.reads[1]) &&
                            (use == LibraryUse::always || is_large(step, plan.element(step.reads[0])));
    if (is_offered) {
      delegator.add(step, *factors);
    } else {
      plan.steps.push_back(std::move(step));
    }
  }
}

bool launch_delegated(const Plan& plan, const Step& step, std::span<std::byte* const> addresses) {
  const Delegation& delegation = *step.delegation;
  bool is_aligned = true;
  const auto address = [&](const View& view, uint32_t alignment) {
    std::byte* first = addresses[view.buffer] + view.offset * size_of(plan.element(view));
    is_aligned &= reinterpret_cast<uintptr_t>(first) % alignment == 0;
    return first;
  };
  const LibraryAddresses all{address(step.reads[0], delegation.x_alignment),
                             address(step.reads[1], delegation.y_alignment),
                             delegation.c ? address(*delegation.c, delegation.out_alignment) : nullptr,
                             delegation.bias ? address(*delegation.bias, library_alignment) : nullptr,
                             address(step.out, delegation.out_alignment),
                             delegation.workspace ? addresses[*delegation.workspace] : nullptr};
  return is_aligned && delegation.call->launch(all);
}

}  // namespace sampan::cuda
