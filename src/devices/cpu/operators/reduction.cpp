// Reductions, softmax and layer norm.
#include <algorithm>

#include "base/elements.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/layer_norm.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace sampan::cpu {
namespace {

constexpr int64_t slice_columns = 64;
/// Smaller maps are reduced in one step.
constexpr int64_t least_pixels_for_row_sums = 512;

/// A task over the rows of two dense views, of `length` and `out_length` elements each.
template <class Kernel>
Task row_task(std::string_view name, const View& in, const View& out, int64_t length, double cycles_per_element,
              Kernel kernel) {
  const int64_t rows = in.count() / length;
  return {.kernel = name,
          .reads = {Binder::whole(in)},
          .writes = {Binder::whole(out)},
          .rows = rows,
          .cycles = static_cast<double>(in.count()) * cycles_per_element,
          .run = [=, out_length = out.count() / rows](const Part& part) {
            const int64_t first = part.rows.begin;
            kernel(Rows{part.rows.size(), length, part.reads[0].as() + first * length, length,
                        part.writes[0].as() + first * out_length, out_length},
                   part);
          }};
}

void bind_softmax(Binder& binder) {
  const int axis = binder.node().op().as<ir::Softmax>()->axis;
  const View given = binder.operand(0);
  Axes order = given.order();
  std::ranges::stable_partition(order, [&](int other) { return other != axis; });
  const View in = dense(binder, given, order);
  const View out = binder.is_disposable(in, 0) ? in : binder.dense_result(order);
  binder.alias(out);
  binder.add(row_task("softmax", in, out, in.shape[axis], costs::per_softmax,
                      [softmax = binder.kernels().softmax](const Rows& rows, const Part&) { softmax(rows); }));
}

void bind_layer_norm(Binder& binder) {
  const auto epsilon = static_cast<float>(binder.node().op().as<ir::LayerNorm>()->epsilon);
  const View in = dense(binder, binder.operand(0));
  const View gain = dense(binder, binder.operand(1));
  const View bias = dense(binder, binder.operand(2));
  Task task = row_task("layer_norm", in, binder.dense_result(row_major(in.rank())), gain.count(), costs::per_computed,
                       [=, layer_norm = binder.kernels().layer_norm](const Rows& rows, const Part& part) {
                         layer_norm(rows, part.reads[1].as(), part.reads[2].as(), epsilon);
                       });
  task.reads.insert(task.reads.end(), {Binder::whole(gain), Binder::whole(bias)});
  binder.add(std::move(task));
}

/// Reduces each row of an image to one pixel. As the end of a chain, this reads the map while it is still in cache.
View reduce_image_rows(Binder& binder, const ir::Reduce& op, const View& in) {
  View out = binder.temporary(in.dtype, {in.shape[0], in.shape[1], in.shape[2], 1}, channels_last());
  binder.add({.kernel = op.name(),
              .reads = {binder.by_image(in)},
              .writes = {binder.by_image(out)},
              .images = in.shape[0],
              .rows = in.shape[2],
              .cycles = static_cast<double>(in.count()) * costs::per_reduced,
              .run = [reduce = binder.kernels().reduce_across_rows, reduction = op.reduction, from = ImageSteps(in),
                      width = in.shape[3], channels = in.shape[1]](const Part& part) {
                for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
                  const float* row = part.reads[0].as() + part.reads[0].row(y) * from.row;
                  reduce(reduction,
                         {width, channels, row, from.pixel, part.writes[0].as() + part.writes[0].row(y) * channels, 0},
                         1);
                }
              }});
  return out;
}

void bind_reduce(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Reduce>();
  View in = binder.operand(0);
  const auto result_count = static_cast<double>(binder.result_type().count().number());
  const auto factor =
      static_cast<float>(op.reduction == ir::Reduction::mean ? result_count / static_cast<double>(in.count()) : 1);
  if (op.axes == Axes{2, 3} && in.is_image() && in.shape[1] > 1 &&
      in.shape[2] * in.shape[3] >= least_pixels_for_row_sums) {
    in = reduce_image_rows(binder, op, in);
  }

  // The reduced axes must be neighbours in memory; if they are not, a copy puts them innermost.
  const auto is_reduced = [&](int axis) { return std::ranges::count(op.axes, axis) > 0; };
  Axes order = in.order();
  const auto run_of_reduced = [&] {
    const auto first = std::ranges::find_if(order, is_reduced);
    return std::span(first, std::find_if(order.rbegin(), order.rend(), is_reduced).base());
  };
  if (!std::ranges::all_of(run_of_reduced(), [&](int axis) { return is_reduced(axis) || in.shape[axis] == 1; })) {
    std::ranges::stable_partition(order, std::not_fn(is_reduced));
  }
  in = dense(binder, in, order);
  const View out = binder.dense_result(order);
  const int64_t length = in.count() / out.count();
  const int64_t inner = dense_strides(in.shape, order)[run_of_reduced().back()];
  const Kernels& kernels = binder.kernels();
  if (inner == 1) {
    return binder.add(row_task(op.name(), in, out, length, costs::per_reduced,
                               [&kernels, factor, reduction = op.reduction](const Rows& rows, const Part&) {
                                 kernels.reduce_along_rows(reduction, rows, factor);
                               }));
  }
  binder.add({.kernel = op.name(),
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = out.count() / inner,
              .slices = ceil_div(inner, slice_columns),
              .cycles = static_cast<double>(in.count()) * costs::per_reduced,
              .run = [&kernels, factor, reduction = op.reduction, length, inner](const Part& part) {
                const int64_t first = part.slices.begin * slice_columns;
                const int64_t columns = std::min(part.slices.end * slice_columns, inner) - first;
                for (int64_t r = part.rows.begin; r < part.rows.end; ++r) {
                  kernels.reduce_across_rows(reduction,
                                             {length, columns, part.reads[0].as() + r * length * inner + first, inner,
                                              part.writes[0].as() + r * inner + first, 0},
                                             factor);
                }
              }});
}

bool is_integer_reduction(const ir::Node& node) {
  return is_a<ir::Reduce>(node) && !is_float(node.result().dtype()) &&
         node.op().as<ir::Reduce>()->reduction != ir::Reduction::mean;
}

void bind_integer_reduction(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Reduce>();
  Axes order = row_major(binder.result_type().rank());
  std::ranges::stable_partition(order, [&](int axis) { return std::ranges::count(op.axes, axis) == 0; });
  const View in = dense(binder, binder.operand(0), order);
  const View out = binder.dense_result(order);
  binder.add({.kernel = "scalar reduction",
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = out.count(),
              .cycles = static_cast<double>(in.count()) * costs::per_scalar,
              .run = [&op, dtype = in.dtype, length = in.count() / out.count()](const Part& part) {
                std::array<int64_t, 128> chunk{};
                for (int64_t row = part.rows.begin; row < part.rows.end; ++row) {
                  int64_t total = 0;
                  for (int64_t done = 0; done < length;) {
                    const auto numbers = std::span(chunk).first(std::min<int64_t>(std::ssize(chunk), length - done));
                    load(dtype, part.reads[0].data + (row * length + done) * size_of(dtype), 1, numbers);
                    for (const int64_t x : numbers) total = done++ == 0 ? x : op.combined(total, x);
                  }
                  store<int64_t>(std::span(&total, 1), dtype, part.writes[0].data + row * size_of(dtype));
                }
              }});
}

}  // namespace

std::vector<OperatorKind> reduction_operators() {
  return {{is_float32<ir::Softmax>, stateless<bind_softmax>},
          {is_float32<ir::LayerNorm>, stateless<bind_layer_norm>},
          {is_float32<ir::Reduce>, stateless<bind_reduce>},
          {is_integer_reduction, stateless<bind_integer_reduction>}};
}

}  // namespace sampan::cpu
