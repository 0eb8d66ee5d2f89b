// Attention, a band of queries at a time, so that the scores stay in cache and memory does not grow with their square.
#include "ops/attention.h"

#include <algorithm>
#include <cmath>

#include "base/os/machine.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"

namespace sampan::cpu {
namespace {

using ir::Attention;

/// The heights of the register tiles divide this.
constexpr int64_t query_unit = 24;

struct AttentionPlan {
  enum Operand : std::uint8_t { q, k, v };

  const Kernels& kernels;
  const Attention& op;
  Shape stack;
  std::vector<Strides> strides;  ///< by operand, and last of the result; the keys are [..., depth, keys]
  int64_t queries, depth, keys, width;
  Panels key_panels, value_panels;
  /// One query is not worth packing for, if the keys and values lie as the kernels need them.
  bool reads_in_place = false;
  int64_t band = 0;

  int64_t key_bytes() const { return reads_in_place ? 0 : ceil_div(keys, key_panels.tile->columns) * key_panels.bytes; }
  int64_t value_bytes() const {
    return reads_in_place ? 0 : ceil_div(width, value_panels.tile->columns) * value_panels.bytes;
  }
  int64_t row_step(size_t operand) const { return strides[operand].end()[-2]; }

  template <class T = float>
  T* row(const Part& part, size_t operand, int64_t index) const {
    const Place& place = operand + 1 == strides.size() ? part.writes[0] : part.reads[operand];
    return place.as<T>() + offset_of(part.image, stack, strides[operand]) + index * row_step(operand);
  }

  int64_t keys_seen(const Part& part, int64_t query) const {
    return op.has_key_counts ? std::clamp<int64_t>(*row<int64_t>(part, strides.size() - 2, query), 0, keys) : keys;
  }

  /// The keys that no query of a band sees are skipped. So that the bits do not depend on how threads share the
  /// queries, such bands are fixed.
  Range band_of(int64_t query) const {
    const int64_t first = op.has_key_counts ? query - query % band : query;
    return {first, std::min(first + band, queries)};
  }

  int64_t keys_seen_in(const Part& part, Range rows) const {
    int64_t most = 1;
    for (int64_t query = rows.begin; query < rows.end && most < keys; ++query)
      most = std::max(most, keys_seen(part, query));
    return most;
  }

  /// The scores are those of the queries from `first` on.
  void apply_mask(const Part& part, size_t index, int64_t first, const Plane& scores) const {
    const size_t operand = Attention::first_mask + index;
    const int64_t step = strides[operand].back();
    if (op.masks[index].kind == Attention::Mask::Kind::added) {
      kernels.binary(ir::BinaryFunction::add, DType::float32, {scores.data, keys, 1},
                     {row(part, operand, first), row_step(operand), step}, scores);
      return;
    }
    const bool kept = op.masks[index].kind == Attention::Mask::Kind::keeps_where_true;
    const auto filler = static_cast<float>(op.masks[index].filler);
    const int64_t columns = scores.columns;
    for (int64_t r = 0; r < scores.rows; ++r) {
      const auto* __restrict truths = row<std::uint8_t>(part, operand, first + r);
      float* __restrict each = static_cast<float*>(scores.data) + r * keys;
      if (step == 0) {
        if ((truths[0] != 0) != kept) std::fill_n(each, columns, filler);
        continue;
      }
      for (int64_t j = 0; j < columns; ++j) {
        const float score = each[j];
        each[j] = (truths[j] != 0) == kept ? score : filler;
      }
    }
  }

  void turn_into_weights(const Plane& scores) const {
    const auto line = [&](int64_t r) { return std::span(static_cast<float*>(scores.data) + r * keys, scores.columns); };
    const auto is_hidden = [](float score) { return score == -INFINITY; };
    for (int64_t first = 0, end = 0; first < scores.rows; first = ++end) {
      while (end < scores.rows &&
             !(op.cleared == Attention::Cleared::hidden && std::ranges::all_of(line(end), is_hidden)))
        ++end;
      kernels.softmax({end - first, scores.columns, line(first).data(), keys, line(first).data(), keys});
      if (end < scores.rows) std::ranges::fill(line(end), 0.0F);
    }
    // A NaN anywhere in a row spreads to all of it.
    for (int64_t r = 0; op.cleared == Attention::Cleared::undefined && r < scores.rows; ++r) {
      if (std::isnan(line(r)[0])) std::ranges::fill(line(r), 0.0F);
    }
  }

  void run(const Part& part) const {
    const auto matrix = [&](Operand operand) {
      return Matrix{row(part, operand, 0), row_step(operand), strides[operand].back()};
    };
    const auto alpha = static_cast<float>(op.scoring.alpha);
    auto* scores = reinterpret_cast<float*>(part.scratch + key_bytes() + value_bytes());
    const Epilogue plain;
    Gemm scoring{.depth = depth, .a_step = row_step(q), .c = {scores, keys}, .epilogue = &plain};
    Gemm mixing{.columns = width, .a = scores, .a_step = keys, .epilogue = &plain};
    if (reads_in_place) {
      mixing.b = row(part, v, 0);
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
    constexpr size_t inner = Attention::first_mask;
    const bool adds_in_tile = !reads_in_place && !op.masks.empty() &&
                              op.masks[0].kind == Attention::Mask::Kind::added && strides[inner].back() == 1;
    for (int64_t first = part.rows.begin; first < part.rows.end; first += scoring.rows) {
      const Range whole = band_of(first);
      const Plane seen{std::min(whole.end, part.rows.end) - first, keys_seen_in(part, whole), scores, keys};
      scoring.rows = mixing.rows = seen.rows;
      scoring.columns = mixing.depth = seen.columns;
      scoring.a = row(part, q, first);
      if (adds_in_tile) scoring.c = {scores, keys, row(part, inner, first), row_step(inner)};
      if (reads_in_place) {
        kernels.matrix_vector(DType::float32, seen.columns, depth, {row(part, k, 0), strides[k].back(), 1}, scoring.a,
                              alpha, scores, 1);
      } else {
        key_panels.tile->gemm(scoring);
      }
      for (size_t i = adds_in_tile ? 1 : 0; i < op.masks.size(); ++i) apply_mask(part, i, first, seen);
      for (int64_t r = 0; op.has_key_counts && r < seen.rows; ++r)
        std::fill(scores + r * keys + keys_seen(part, first + r), scores + r * keys + seen.columns, -INFINITY);
      turn_into_weights(seen);
      mixing.c = {row(part, strides.size() - 1, first), row_step(strides.size() - 1)};
      value_panels.tile->gemm(mixing);
    }
  }
};

void bind_attention(Binder& binder) {
  using Plan = AttentionPlan;
  const auto& op = *binder.node().op().as<Attention>();
  const Kernels& kernels = binder.kernels();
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
  std::vector views{stacked(queries, rows, depth),
                    stacked(as_matrices(binder.operand(1), op.scoring.transpose_y), depth, keys),
                    stacked(values, keys, width)};
  while (views.size() < binder.node().operands().size()) {
    const View mask = binder.operand(views.size());
    View& spread = views.emplace_back(stacked(mask.rank() > 0 ? with_contiguous_rows(binder, mask) : mask, rows, keys));
    if (keys == 1) spread.strides.back() = 1;
  }

  Plan plan{kernels,
            op,
            stack,
            {},
            rows,
            depth,
            keys,
            width,
            Panels(choose_tile(kernels, DType::float32, keys), depth),
            Panels(choose_tile(kernels, DType::float32, width), keys)};
  for (const View& view : views) plan.strides.push_back(view.strides);
  plan.strides.push_back(out.strides);
  plan.reads_in_place =
      rows == 1 && plan.row_step(Plan::k) == 1 && plan.strides[Plan::v].back() == 1 && width % kernels.lanes == 0;
  const int64_t row_bytes = keys * int64_t{sizeof(float)};
  plan.band = std::max<int64_t>(static_cast<int64_t>(l2_cache_bytes() / 8) / row_bytes / query_unit, 1) * query_unit;
  plan.band = std::min(rows, op.has_key_counts ? query_unit : plan.band);

  Task task{.kernel = Attention::name, .writes = {Binder::whole(out)}, .images = element_count(stack), .rows = rows};
  for (const View& view : views) task.reads.push_back(Binder::whole(view));
  task.granule = std::min(rows, 4 * query_unit);
  task.scratch_bytes = plan.key_bytes() + plan.value_bytes() + plan.band * row_bytes;
  const double score_count = static_cast<double>(task.images * rows) * static_cast<double>(keys);
  task.flops = 2 * score_count * static_cast<double>(depth + width);
  task.cycles = task.flops / (3.0 * kernels.lanes) + 1.5 * score_count +
                0.25 * static_cast<double>(task.images) * static_cast<double>(keys * (depth + width));
  task.run = [plan = std::move(plan)](const Part& part) { plan.run(part); };
  binder.add(std::move(task));
}

}  // namespace

std::vector<OperatorKind> attention_operators() { return {{is_a<Attention>, stateless<bind_attention>}}; }

}  // namespace sampan::cpu
