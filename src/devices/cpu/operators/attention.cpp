// Attention, a band of queries at a time, so that the scores stay in cache and memory does not grow with their square.
#include "devices/cpu/operators/attention.h"

#include <algorithm>

#include "base/os/machine.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"
#include "ops/binary.h"
#include "ops/folding_cost.h"
#include "ops/matmul.h"
#include "ops/softmax.h"

namespace sampan::cpu {
namespace {

/// The operands are queries, keys, values and an optional mask.
struct Attention {
  static constexpr std::string_view name = "attention";
  ir::MatMul scoring;
  ir::MatMul mixing;

  ir::Type scores(ir::Types operands) const {
    ir::Type type = scoring.infer(operands.first(2));
    if (operands.size() > 3) type.shape = ir::broadcast(type.shape, operands[3].shape);
    return type;
  }

  ir::Type infer(ir::Types operands) const {
    const ir::Type weights = scores(operands);
    return mixing.infer(ir::Types(std::vector{&weights, &operands[2]}));
  }

  double extra_steps(ir::Types operands, const ir::Type& result) const {
    return ir::all_for_each(scores(operands), result) + ir::all_for_each(operands[0], operands[1]);
  }

  void reference(ir::Tensors operands, Tensor& out) const {
    std::vector<Tensor> x = ir::Op(scoring).evaluate(operands.first(2));
    if (operands.size() > 3) x = ir::Op(ir::Binary{ir::BinaryFunction::add}).evaluate(std::vector{x[0], operands[3]});
    x = ir::Op(ir::Softmax{static_cast<int>(x[0].rank()) - 1}).evaluate(x);
    mixing.reference(std::vector{x[0], operands[2]}, out);
  }
};

/// The heights of the register tiles divide this.
constexpr int64_t query_unit = 24;

struct AttentionPlan {
  enum Operand : std::uint8_t { q, k, v, mask, out };

  const Kernels& kernels;
  Shape stack;
  std::array<Strides, 5> strides;  ///< by operand; the keys are [..., depth, keys]
  int64_t depth, keys, width;
  bool has_mask;
  float alpha;
  Panels key_panels, value_panels;
  /// One query is not worth packing for, if the keys and values lie as the kernels need them.
  bool reads_in_place = false;
  int64_t band = 0;

  int64_t key_bytes() const { return reads_in_place ? 0 : ceil_div(keys, key_panels.tile->columns) * key_panels.bytes; }
  int64_t value_bytes() const {
    return reads_in_place ? 0 : ceil_div(width, value_panels.tile->columns) * value_panels.bytes;
  }
  int64_t row_step(Operand operand) const { return strides[operand].end()[-2]; }

  void run(const Part& part) const {
    const auto start = [&](Operand operand) {
      return (operand == out ? part.writes[0] : part.reads[operand]).as() +
             offset_of(part.image, stack, strides[operand]);
    };
    const auto matrix = [&](Operand operand) {
      return Matrix{start(operand), row_step(operand), strides[operand].back()};
    };
    auto* scores = reinterpret_cast<float*>(part.scratch + key_bytes() + value_bytes());
    const Epilogue plain;
    Gemm scoring{.columns = keys, .depth = depth, .a_step = row_step(q), .c = {scores, keys}, .epilogue = &plain};
    Gemm mixing{.columns = width, .depth = keys, .a = scores, .a_step = keys, .epilogue = &plain};
    if (reads_in_place) {
      mixing.b = start(v);
      mixing.b_step = row_step(v);
      mixing.panel_step = value_panels.tile->columns;
    } else {
      key_panels.tile->pack(matrix(k), DType::float32, depth, keys, part.scratch);
      const Plane packed{1, key_bytes() / int64_t{sizeof(float)}, part.scratch, 0};
      if (alpha != 1)
        kernels.binary(ir::BinaryFunction::multiply, DType::float32, {packed.data, 0, 1}, {&alpha, 0, 0}, packed);
      key_panels.describe(scoring, part.scratch);
      value_panels.tile->pack(matrix(v), DType::float32, keys, width, part.scratch + key_bytes());
      value_panels.describe(mixing, part.scratch + key_bytes());
    }
    for (int64_t first = part.rows.begin; first < part.rows.end; first += band) {
      scoring.rows = mixing.rows = std::min(band, part.rows.end - first);
      scoring.a = start(q) + first * row_step(q);
      if (has_mask) scoring.c = {scores, keys, start(mask) + first * row_step(mask), row_step(mask)};
      if (reads_in_place) {
        kernels.matrix_vector(DType::float32, keys, depth, {start(k), strides[k].back(), 1}, scoring.a, alpha, scores,
                              1);
        if (has_mask)
          kernels.binary(ir::BinaryFunction::add, DType::float32, {scores, 0, 1}, {scoring.c.residual, 0, 1},
                         {1, keys, scores, 0});
      } else {
        key_panels.tile->gemm(scoring);
      }
      kernels.softmax({scoring.rows, keys, scores, keys, scores, keys});
      mixing.c = {start(out) + first * row_step(out), row_step(out)};
      value_panels.tile->gemm(mixing);
    }
  }
};

void bind_attention(Binder& binder) {
  using Plan = AttentionPlan;
  const auto& op = *binder.node().op().as<Attention>();
  const Kernels& kernels = binder.kernels();
  const bool has_mask = binder.node().operands().size() > 3;
  const View out = binder.dense_result(order_for_reader(binder.node().result()));
  const Shape stack(out.shape.begin(), out.shape.end() - 2);
  const auto stacked = [&](const View& view, int64_t rows, int64_t columns) {
    Shape shape = stack;
    shape.insert(shape.end(), {rows, columns});
    return view.broadcast_to(shape);
  };
  const View queries = with_contiguous_rows(binder, binder.operand(0));
  const View values = as_matrices(binder.operand(2), op.mixing.transpose_y);
  const int64_t rows = out.shape.end()[-2];
  const int64_t depth = queries.shape.back();
  const int64_t keys = values.shape.end()[-2];
  const int64_t width = out.shape.back();
  const std::array views{stacked(queries, rows, depth),
                         stacked(as_matrices(binder.operand(1), op.scoring.transpose_y), depth, keys),
                         stacked(values, keys, width),
                         has_mask ? with_contiguous_rows(binder, stacked(binder.operand(3), rows, keys)) : out, out};

  Plan plan{kernels,
            stack,
            {},
            depth,
            keys,
            width,
            has_mask,
            static_cast<float>(op.scoring.alpha),
            Panels(choose_tile(kernels, DType::float32, keys), depth),
            Panels(choose_tile(kernels, DType::float32, width), keys)};
  std::ranges::transform(views, plan.strides.begin(), &View::strides);
  plan.reads_in_place =
      rows == 1 && plan.row_step(Plan::k) == 1 && plan.strides[Plan::v].back() == 1 && width % kernels.lanes == 0;
  const int64_t row_bytes = keys * int64_t{sizeof(float)};
  plan.band = std::min(
      rows, std::max<int64_t>(static_cast<int64_t>(l2_cache_bytes() / 8) / row_bytes / query_unit, 1) * query_unit);

  Task task{.kernel = Attention::name, .writes = {Binder::whole(out)}, .images = element_count(stack), .rows = rows};
  for (size_t i = 0; i < binder.node().operands().size(); ++i) task.reads.push_back(Binder::whole(views[i]));
  task.granule = std::min(rows, 4 * query_unit);
  task.scratch_bytes = plan.key_bytes() + plan.value_bytes() + plan.band * row_bytes;
  const double score_count = static_cast<double>(task.images * rows) * static_cast<double>(keys);
  task.flops = 2 * score_count * static_cast<double>(depth + width);
  task.cycles = task.flops / (3.0 * kernels.lanes) + 1.5 * score_count +
                0.25 * static_cast<double>(task.images) * static_cast<double>(keys * (depth + width));
  task.run = [plan = std::move(plan)](const Part& part) { plan.run(part); };
  binder.add(std::move(task));
}

/// Stored operands are better packed once, as any product's are.
bool is_product_of_activations(ir::Value value) {
  const ir::MatMul& op = *value.producer<ir::MatMul>();
  const auto fits = [](ir::Value x) { return x.dtype() == DType::float32 && x.rank() >= 2 && !x.is_constant(); };
  return !op.transpose_x && op.batching == ir::Batching::broadcast && value.dtype() == DType::float32 &&
         std::ranges::all_of(value.node().operands(), fits);
}

}  // namespace

ir::Rules attention_rules() {
  using namespace ir::patterns;
  const ir::Pattern scores = op<ir::MatMul>().where(is_product_of_activations);
  const ir::Pattern mask = any();
  const auto is_along_rows = [](ir::Value x) {
    return x.producer<ir::Softmax>()->axis + 1 == static_cast<int>(x.rank());
  };
  ir::Rules rules;
  for (const bool has_mask : {false, true}) {
    const ir::Pattern weights = op<ir::Softmax>({has_mask ? scores + mask : scores}).where(is_along_rows);
    const ir::Pattern mixed = op<ir::MatMul>({weights}).where(is_product_of_activations);
    rules.push_back({"fuse_attention", mixed, [=](const ir::Match& m) {
                       if (m.op<ir::MatMul>(mixed).alpha != 1) return ir::Value();
                       std::vector<ir::Value> operands = m[scores].node().operands();
                       operands.push_back(m.root().node().operand(1));
                       if (has_mask) operands.push_back(m[mask]);
                       return emit(Attention{m.op<ir::MatMul>(scores), m.op<ir::MatMul>(mixed)}, std::move(operands));
                     }});
  }
  return rules;
}

std::vector<OperatorKind> attention_operators() { return {{is_a<Attention>, stateless<bind_attention>}}; }

}  // namespace sampan::cpu
