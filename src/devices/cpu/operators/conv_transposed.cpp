// The operator for transposed convolution: convolutions to one block of channels for each output pixel in a stride,
// followed by a shuffle. Pixels under different numbers of taps get a convolution each. Filling the shorter ones up
// with zeros would take more arithmetic, and carry a NaN to pixels beyond the kernel's reach.
#include <algorithm>
#include <numeric>

#include "devices/cpu/lowering/exact_sums.h"
#include "devices/cpu/operators/convolver.h"
#include "devices/cpu/operators/layout.h"

namespace sampan::cpu {
namespace {

/// It bounds the number of convolutions.
constexpr int64_t max_transposed_span = 64;

bool accepts_transposed(const ir::Node& node) {
  if (Fused::of(node).head.as<ir::ConvTranspose>() == nullptr || !has_stored_weights(node) || node.result().rank() != 4)
    return false;
  const ir::Window window = Fused::of(node).head.as<ir::ConvTranspose>()->window;
  return std::ranges::all_of(Axes{0, 1}, [&](int a) {
    const ir::WindowAxis& axis = window.axes[a];
    return std::max(axis.span(node.operand(1).dim(a + 2).number()), axis.stride) <= max_transposed_span;
  });
}

/// The positions within a stride, along one axis, sorted into the sets whose taps read the same inputs.
struct Phases {
  struct Set {
    int64_t taps;  ///< with none, all positions of the set share one block, which holds only the bias
    ir::WindowAxis window;
    std::vector<int64_t> last_taps = {};  ///< of each block; the others lie `tap_step` apart
  };
  struct Block {
    size_t set;
    int64_t index;
  };

  Phases(const ir::WindowAxis& axis, int64_t kernel)
      : stride(axis.stride), pad(axis.pad_before), tap_step(stride / std::gcd(stride, axis.dilation)) {
    for (int64_t phase = 0; phase < stride; ++phase) {
      int64_t last = kernel - 1;
      while (last >= 0 && last * axis.dilation % stride != phase) --last;
      const Set own =
          last < 0 ? Set{0, {}}
                   : Set{last / tap_step + 1, {1, tap_step * axis.dilation / stride, last * axis.dilation / stride}};
      auto set = std::ranges::find_if(sets, [&](const Set& s) { return s.taps == own.taps && s.window == own.window; });
      if (set == sets.end()) set = sets.insert(set, own);
      if (last >= 0 || set->last_taps.empty()) set->last_taps.push_back(last);
      blocks.push_back({static_cast<size_t>(set - sets.begin()), std::ssize(set->last_taps) - 1});
    }
  }

  int64_t stride, pad, tap_step;
  std::vector<Set> sets;
  std::vector<Block> blocks;  ///< by phase
};

class TransposedOperator {
 public:
  TransposedOperator(const ir::Node& node, const Target& target)
      : op_(*Fused::of(node).head.as<ir::ConvTranspose>()),
        y_(op_.window.axes[0], node.operand(1).dim(2).number()),
        x_(op_.window.axes[1], node.operand(1).dim(3).number()) {
    for (const Phases::Set& down : y_.sets) {
      for (const Phases::Set& across : x_.sets) {
        ConvSpec spec = sub_pixel_spec(node.operand(1).tensor(), steps_with_bias(node), down, across);
        spec.needs_exact_sums = suits_winograd(spec) && needs_exact_sums(node);
        convolvers_.push_back(make_convolver(spec, target));
      }
    }
  }

  void bind(Binder& binder) const {
    const View in = convolvers_.size() > 1 ? as_image(binder, binder.operand(0)) : binder.operand(0);
    const View out = binder.result(channels_last());
    Task shuffle{.kernel = "pixel shuffle",
                 .writes = {binder.by_image(out)},
                 .images = out.shape[0],
                 .rows = out.shape[2],
                 .granule = y_.stride,
                 .cycles = 0.3 * static_cast<double>(out.count())};
    std::vector<ImageSteps> sources;
    for (const Phases::Set& down : y_.sets) {
      for (const Phases::Set& across : x_.sets) {
        const View blocks =
            binder.temporary(out.dtype,
                             {out.shape[0], out.shape[1] * std::ssize(down.last_taps) * std::ssize(across.last_taps),
                              ceil_div(out.shape[2] + y_.pad, y_.stride), ceil_div(out.shape[3] + x_.pad, x_.stride)},
                             channels_last());
        convolvers_[sources.size()]->bind(binder, {in, blocks, std::nullopt});
        shuffle.reads.push_back(binder.by_image(blocks, RowMap{.divisor = y_.stride, .shift = y_.pad}));
        sources.emplace_back(blocks);
      }
    }
    shuffle.run = [this, &kernels = binder.kernels(), sources, out](const Part& part) {
      for (int64_t row = part.rows.begin; row < part.rows.end; ++row) shuffle_row(kernels, part, sources, out, row);
    };
    binder.add(std::move(shuffle));
  }

 private:
  /// The convolution whose output channels are (group, block of `down`, block of `across`, channel in the group).
  ConvSpec sub_pixel_spec(const Tensor& weights, Fused steps, const Phases::Set& down,
                          const Phases::Set& across) const {
    const Shape& shape = weights.shape();
    const int64_t inputs = shape[0] / op_.groups;
    const int64_t outputs = shape[1];
    const int64_t columns = std::ssize(across.last_taps);
    const int64_t blocks = std::ssize(down.last_taps) * columns;
    for (std::optional<Tensor>* numbers : {&steps.bias, &steps.scale, &steps.shift}) {
      if (!*numbers) continue;
      Tensor repeated(DType::float32, {op_.groups, blocks, outputs});
      copy_strided(repeated.shape(), sizeof(float), (*numbers)->bytes(), {outputs, 0, 1}, repeated.bytes(),
                   row_major_strides(repeated.shape()));
      *numbers = repeated;
    }
    const bool is_blank = down.taps == 0 || across.taps == 0;
    Tensor taps(DType::float32,
                {op_.groups * blocks * outputs, inputs, is_blank ? 1 : down.taps, is_blank ? 1 : across.taps});
    if (is_blank) {
      // Its window lies so far to the left that it reads nothing but padding.
      std::ranges::fill(taps.values<float>(), 0.0F);
      return {{{{{}, {.pad_before = INT64_MAX / 4}}}, op_.groups}, taps, std::move(steps)};
    }
    Shape at(4);
    for (float& tap : taps.values<float>()) {
      const int64_t block = at[0] / outputs % blocks;
      const int64_t filter = (at[0] / (blocks * outputs) * inputs + at[1]) * outputs + at[0] % outputs;
      const int64_t y = down.last_taps[block / columns] - at[2] * y_.tap_step;
      const int64_t x = across.last_taps[block % columns] - at[3] * x_.tap_step;
      tap = weights.values<float>()[(filter * shape[2] + y) * shape[3] + x];
      next_index(at, taps.shape());
    }
    return {{{{down.window, across.window}}, op_.groups}, taps, std::move(steps)};
  }

  /// Moves each block of channels to its pixel, leaving out the padding.
  void shuffle_row(const Kernels& kernels, const Part& part, const std::vector<ImageSteps>& sources, const View& out,
                   int64_t row) const {
    const int64_t outputs = out.shape[1] / op_.groups;
    const int64_t width = out.shape[3];
    const ImageSteps to(out);
    // When nothing lies between them, the pixels of one stride move together.
    const bool is_one_run =
        op_.groups == 1 && to.pixel == outputs && x_.pad == 0 && width % x_.stride == 0 && x_.sets.size() == 1;
    const int64_t together = is_one_run ? x_.stride : 1;
    const Phases::Block down = y_.blocks[(row + y_.pad) % y_.stride];
    float* target = part.writes[0].as() + part.writes[0].row(row) * to.row;
    for (int64_t first = 0; first < std::min(x_.stride, width); first += together) {
      const Phases::Block across = x_.blocks[(first + x_.pad) % x_.stride];
      const size_t set = down.set * x_.sets.size() + across.set;
      const ImageSteps& from = sources[set];
      const float* source = part.reads[set].as() + part.reads[set].row((row + y_.pad) / y_.stride) * from.row +
                            (first + x_.pad) / x_.stride * from.pixel;
      for (int64_t g = 0; g < op_.groups; ++g) {
        const int64_t block =
            (g * std::ssize(y_.sets[down.set].last_taps) + down.index) * std::ssize(x_.sets[across.set].last_taps) +
            across.index;
        kernels.copy(sizeof(float), {source + block * outputs, from.pixel, 1},
                     {ceil_div(width - first, x_.stride), together * outputs, target + first * to.pixel + g * outputs,
                      x_.stride * to.pixel});
      }
    }
  }

  ir::ConvTranspose op_;
  Phases y_, x_;
  std::vector<std::shared_ptr<const Convolver>> convolvers_;  ///< for each set of `y_`, and each of `x_` within it
};

Operator make_transposed(const ir::Node& node, const Target& target) {
  return [self = std::make_shared<const TransposedOperator>(node, target)](Binder& binder) { self->bind(binder); };
}

}  // namespace

std::vector<OperatorKind> conv_transposed_operators() { return {{accepts_transposed, make_transposed}}; }

}  // namespace sampan::cpu
