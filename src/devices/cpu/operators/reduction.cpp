// Reductions, softmax and layer norm.
#include <algorithm>
#include <cmath>

#include "devices/cpu/operators/folder.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/layer_norm.h"
#include "ops/reduce.h"
#include "ops/rms_norm.h"
#include "ops/softmax.h"

namespace sampan::cpu {
namespace {

constexpr int64_t slice_columns = 64;
constexpr int64_t reduced_block = 1 << 14;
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

template <class Op, auto Kernel>
void bind_softmax(Binder& binder) {
  const int axis = binder.node().op().as<Op>()->axis;
  const View given = binder.operand(0);
  Axes order = given.order();
  std::ranges::stable_partition(order, [&](int other) { return other != axis; });
  const View in = dense(binder, given, order);
  const View out = binder.is_disposable(in, 0) ? in : binder.dense_result(order);
  binder.alias(out);
  binder.add(row_task(Op::name, in, out, in.shape[axis], costs::per_softmax,
                      [softmax = binder.kernels().*Kernel](const Rows& rows, const Part&) { softmax(rows); }));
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

void bind_rms_norm(Binder& binder) {
  const auto epsilon = static_cast<float>(binder.node().op().as<ir::RmsNorm>()->epsilon);
  const bool has_gain = binder.node().operands().size() > 1;
  const auto normalise = [&kernels = binder.kernels(), epsilon, has_gain](const Rows& rows, const Part& part) {
    constexpr ir::BinaryFunction multiply = ir::BinaryFunction::multiply;
    for (int64_t r = 0; r < rows.count; ++r) {
      const Matrix x{rows.in + r * rows.in_step, 0, 1};
      const Plane y{1, rows.length, rows.out + r * rows.out_step, 0};
      float squares = 0;
      kernels.matrix_vector(DType::float32, 1, rows.length, x, x.data, 1, &squares, 1);
      const float factor = 1 / std::sqrt(squares / static_cast<float>(rows.length) + epsilon);
      kernels.binary(multiply, DType::float32, x, {&factor, 0, 0}, y);
      if (has_gain) kernels.binary(multiply, DType::float32, {y.data, 0, 1}, {part.reads[1].data, 0, 1}, y);
    }
  };
  const View in = dense(binder, binder.operand(0));
  Task task =
      row_task(ir::RmsNorm::name, in, binder.dense_result(row_major(in.rank())), in.shape.back(), 0.7, normalise);
  if (has_gain) task.reads.push_back(Binder::whole(dense(binder, binder.operand(1))));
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

/// A few long lines would keep few threads busy. This cuts them into blocks, and gives [lines, the blocks' totals].
View reduce_blocks(Binder& binder, const ir::Reduce& op, const View& in, int64_t length) {
  View totals = binder.temporary(in.dtype, {in.count() / length, ceil_div(length, reduced_block)}, {0, 1});
  binder.add({.kernel = op.name(),
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(totals)},
              .rows = totals.count(),
              .cycles = static_cast<double>(in.count()) * costs::per_reduced,
              .run = [folder = Folder(binder.kernels(), op.reduction, in.dtype), length, blocks = totals.shape[1],
                      size = in.element_size()](const Part& part) {
                for (int64_t i = part.rows.begin; i < part.rows.end; ++i) {
                  const int64_t first = i % blocks * reduced_block;
                  folder.fold_lines(part.reads[0].data + (i / blocks * length + first) * size,
                                    std::min(reduced_block, length - first), 1, part.writes[0].data + i * size);
                }
              }});
  return totals;
}

void add_folding(Binder& binder, const ir::Reduce& op, const View& in, const View& out, int64_t inner,
                 int64_t divisor) {
  constexpr int64_t slice = 512;
  binder.add({.kernel = op.name(),
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = out.count() / inner,
              .slices = ceil_div(inner, slice),
              .cycles = static_cast<double>(in.count()) * costs::per_streamed,
              .run = [=, folder = Folder(binder.kernels(), op.reduction, in.dtype, divisor), size = in.element_size(),
                      length = in.count() / out.count()](const Part& part) {
                if (inner == 1) {
                  return folder.fold_lines(part.reads[0].data + part.rows.begin * length * size, length,
                                           part.rows.size(), part.writes[0].data + part.rows.begin * size);
                }
                const int64_t first = part.slices.begin * slice;
                const int64_t width = std::min(part.slices.end * slice, inner) - first;
                for (int64_t r = part.rows.begin; r < part.rows.end; ++r) {
                  folder.fold(part.reads[0].data + (r * length * inner + first) * size, length, inner, width,
                              part.writes[0].data + (r * inner + first) * size);
                }
              }});
}

void bind_reduce(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::Reduce>();
  View in = binder.operand(0);
  if (op.axes.empty()) return binder.alias(in);
  const auto result_count = static_cast<double>(binder.result_type().count().number());
  const auto factor =
      static_cast<float>(op.reduction == ir::Reduction::mean ? result_count / static_cast<double>(in.count()) : 1);
  const int64_t terms = in.count() / binder.result_type().count().number();
  if (in.dtype == DType::float32 && op.axes == Axes{2, 3} && in.is_image() && in.shape[1] > 1 &&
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
  const auto inside = [&] { return dense_strides(in.shape, order)[run_of_reduced().back()]; };
  constexpr int64_t few_terms = 8;
  if (in.dtype != DType::float32 && terms * inside() <= few_terms) std::ranges::stable_partition(order, is_reduced);
  in = dense(binder, in, order);
  const View out = binder.dense_result(order);
  const int64_t inner = inside();
  constexpr int64_t few_lines = 16;
  if (inner == 1 && out.count() < few_lines && in.count() / out.count() >= 4 * reduced_block)
    in = reduce_blocks(binder, op, in, in.count() / out.count());
  if (in.dtype != DType::float32)
    return add_folding(binder, op, in, out, inner, op.reduction == ir::Reduction::mean ? terms : 1);
  const int64_t length = in.count() / out.count();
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

/// Lowering widens the other dtypes.
bool accepts_reduce(const ir::Node& node) {
  const auto* op = node.op().as<ir::Reduce>();
  return op != nullptr && reduced_as(*op, node.result().dtype()) == node.result().dtype();
}

}  // namespace

std::vector<OperatorKind> reduction_operators() {
  return {{is_float32<ir::Softmax>, stateless<bind_softmax<ir::Softmax, &Kernels::softmax>>},
          {is_float32<ir::LogSoftmax>, stateless<bind_softmax<ir::LogSoftmax, &Kernels::log_softmax>>},
          {is_float32<ir::LayerNorm>, stateless<bind_layer_norm>},
          {is_float32<ir::RmsNorm>, stateless<bind_rms_norm>},
          {accepts_reduce, stateless<bind_reduce>}};
}

}  // namespace sampan::cpu
