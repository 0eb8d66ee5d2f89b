// Padding, as one strided copy for each block of the result. The result keeps the layout of the input.
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "ops/pad.h"

namespace sampan::cpu {
namespace {

/// Padding that is many times the input makes more blocks than are worth a task each.
constexpr int64_t max_blocks = 128;

/// Output positions that read the input from `source` on in even steps, or the constant if that is negative.
struct Stretch {
  Range positions;
  int64_t source;
  int64_t step;
};

std::vector<Stretch> stretches(std::span<const int64_t> sources) {
  std::vector<Stretch> all;
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const int64_t step = i > 0 ? sources[i] - sources[i - 1] : 0;
    const bool continues = i > 0 && (sources[i] < 0) == (sources[i - 1] < 0) && std::abs(step) <= 1 &&
                           (all.back().positions.size() == 1 || step == all.back().step);
    if (!continues) all.push_back({{i, i}, sources[i], 0});
    all.back().positions.end = i + 1;
    if (continues) all.back().step = step;
  }
  return all;
}

void bind_pad(Binder& binder) {
  if (is_too_long_to_tabulate(binder)) return bind_reference(binder);
  const auto& op = *binder.node().op().as<ir::Pad>();
  const View in = binder.operand(0);
  const Shape before = to_shape(list_entries(binder.operand_type(1), "the padding"));
  const Shape after = to_shape(list_entries(binder.operand_type(2), "the padding"));
  std::vector<std::vector<Stretch>> axes;
  Shape counts;
  for (size_t a = 0; a < in.rank(); ++a) {
    counts.push_back(std::ssize(axes.emplace_back(stretches(op.sources(in.shape[a], before[a], after[a])))));
  }
  if (element_count(counts) > max_blocks) return bind_reference(binder);
  const View out = binder.result(in.order());
  Shape block(in.rank());
  do {
    View from = in;
    View to = out;
    bool is_constant = false;
    for (size_t a = 0; a < in.rank(); ++a) {
      const Stretch& stretch = axes[a][block[a]];
      is_constant = is_constant || stretch.source < 0;
      from.offset += stretch.source * in.strides[a];
      from.strides[a] *= stretch.step;
      to = to.part(a, stretch.positions);
    }
    from.shape = to.shape;
    add_copy(binder, is_constant ? binder.operand(3).broadcast_to(to.shape) : from, to);
  } while (next_index(block, counts));
}

}  // namespace

std::vector<OperatorKind> padding_operators() { return {{is_a<ir::Pad>, stateless<bind_pad>}}; }

}  // namespace sampan::cpu
