// The operators that convert between floats and bytes, and those that work on bytes without multiplying them.
#include <algorithm>

#include "devices/cpu/lowering/integer_ops.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/sweep.h"
#include "passes/precision/qdq.h"

namespace sampan::cpu {
namespace integer {
namespace {

/// An operator that binds with the target's table.
template <void (*Bind)(Binder&, const Table&)>
Operator with_table(const ir::Node&, const Target& target) {
  return [&table = *target.integers](Binder& binder) { Bind(binder, table); };
}

template <class T>
bool converts_bytes(const ir::Node& node) {
  return is_a<T>(node) && ir::has_one_byte_grid(node);
}

/// Sweeps over the first operand. `kernel(in, scale, coding, out)` gets the grid as it is when the task runs.
template <class Kernel>
void add_conversion_on_grid(Binder& binder, Kernel kernel) {
  const View given = binder.operand(0);
  const View out = binder.result(given.order());
  const std::array in{in_step_with(binder, given, out), binder.operand(1).broadcast_to(out.shape),
                      binder.operand(2).broadcast_to(out.shape)};
  add_sweep(binder, binder.node().op().name(), in, out, 0.4, [kernel, dtype = in[2].dtype](const Matrix* x, Plane y) {
    kernel(x[0], *static_cast<const float*>(x[1].data), coding_at(dtype, static_cast<const std::byte*>(x[2].data)), y);
  });
}

void bind_quantize(Binder& binder, const Table& table) {
  add_conversion_on_grid(
      binder, [&table, op = *binder.node().op().as<ir::Quantize>()](Matrix in, float scale, Coding coding, Plane out) {
        const ByteEpilogue epilogue{.result = DType::uint8, .levels = levels_of(op, scale, coding)};
        table.map({.in = in, .residual = in, .out = out, .epilogue = &epilogue});
      });
}

void bind_dequantize(Binder& binder, const Table& table) {
  add_conversion_on_grid(binder, [&table](Matrix in, float scale, Coding coding, Plane out) {
    const ByteEpilogue epilogue{.result = DType::float32};
    table.map({.in = in,
               .reads_bytes = true,
               .coding = coding,
               .scale = scale,
               .residual = in,
               .out = out,
               .epilogue = &epilogue});
  });
}

bool is_sum_of_bytes(const ir::Node& node) {
  return is_a<Ended>(node) && node.op().as<Ended>()->head.as<ir::Dequantize>() != nullptr;
}

Operator make_sum_of_bytes(const ir::Node& node, const Target& target) {
  const Ended& ended = *node.op().as<Ended>();
  std::vector<Action> steps;
  for (const Ended::Stage& stage : ended.stages) steps.push_back(stage.step);
  const Mapping mapping{.reads_bytes = true,
                        .coding = coding_at(node.operand(2).dtype(), node.operand(2).tensor().bytes()),
                        .scale = node.operand(1).tensor().values<float>()[0]};
  const ByteEpilogue epilogue{.result = node.result().dtype(), .levels = ended.levels, .unary = target.kernels.unary};
  return [=, map = target.integers->map, name = text("dequantize", ended.steps())](Binder& binder) {
    const View first = binder.operand(0);
    const View second = binder.operand(3);
    const View out = binder.result((second.is_image() ? second : first).order());
    add_sweep(binder, name, std::array{in_step_with(binder, first, out), in_step_with(binder, second, out)}, out, 0.6,
              [&](const Matrix* x, Plane y) {
                ByteEpilogue own = epilogue;
                own.actions = steps.data();
                own.action_count = std::ssize(steps);
                map({x[0], true, mapping.coding, mapping.scale, x[1], y, &own});
              });
  };
}

void bind_look_up(Binder& binder, const Table& table) {
  const View given = binder.operand(0);
  const View out = binder.result(given.order());
  const View in = in_step_with(binder, given, out);
  const auto* entries = reinterpret_cast<const uint8_t*>(binder.node().op().as<LookUp>()->entries.bytes());
  add_sweep(binder, LookUp::name, std::span(&in, 1), out, 0.4,
            [&table, entries](const Matrix* x, Plane y) { table.look_up(entries, x[0], y); });
}

void bind_choose_grid(Binder& binder) {
  const View given = binder.operand(0);
  const View in = dense(binder, given, given.order());
  binder.add({.kernel = ir::ChooseGrid::name,
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(binder.dense_result({}, 0)), Binder::whole(binder.dense_result({}, 1))},
              .cycles = 0.3 * static_cast<double>(in.count()),
              .run = [reduce = binder.kernels().reduce_along_rows, count = in.count()](const Part& part) {
                float lowest = 0;
                float highest = 0;
                reduce(ir::Reduction::min, {1, count, part.reads[0].as(), 0, &lowest, 0}, 1);
                reduce(ir::Reduction::max, {1, count, part.reads[0].as(), 0, &highest, 0}, 1);
                std::tie(*part.writes[0].as(), *part.writes[1].as<uint8_t>()) =
                    ir::ChooseGrid::spanning(lowest, highest);
              }});
}

template <class T>
void keep_larger(T* largest, const T* other, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) largest[i] = largest[i] > other[i] ? largest[i] : other[i];
}

/// Takes the maximum down the window for a whole row, and then across it for each pixel.
template <class T>
void add_byte_pool(Binder& binder) {
  const ir::Pool& pool = binder.node().op().as<BytePool>()->pool;
  const View in = dense(binder, binder.operand(0), channels_last());
  const View out = binder.result(channels_last());
  const ir::WindowAxis axis = pool.window.resolved(0, in.shape[2], pool.kernel[0]);
  const int64_t channels = in.shape[1];
  const int64_t row_size = in.shape[3] * channels;
  binder.add({.kernel = BytePool::name,
              .reads = {binder.by_image(in, RowMap{axis.stride, -axis.pad_before, pool.kernel[0]})},
              .writes = {binder.by_image(out)},
              .images = out.shape[0],
              .rows = out.shape[2],
              .granule = granule_for(least_band_elements, channels * out.shape[3]),
              .scratch_bytes = row_size,
              .cycles = 0.3 * static_cast<double>(in.count()),
              .run = [=, down = pool.extents(0, in.shape[2], out.shape[2]),
                      across = pool.extents(1, in.shape[3], out.shape[3]), to = ImageSteps(out)](const Part& part) {
                T* line = reinterpret_cast<T*>(part.scratch);
                const auto row_at = [&](int64_t y) { return part.reads[0].as<T>() + part.reads[0].row(y) * row_size; };
                for (int64_t y = part.rows.begin; y < part.rows.end; ++y) {
                  const Range rows = down[y].range;
                  std::copy_n(row_at(rows.begin), row_size, line);
                  for (int64_t row = rows.begin + 1; row < rows.end; ++row) keep_larger(line, row_at(row), row_size);
                  T* pixel = part.writes[0].as<T>() + part.writes[0].row(y) * to.row;
                  for (const auto& [columns, divisor] : across) {
                    std::copy_n(line + columns.begin * channels, channels, pixel);
                    for (int64_t x = columns.begin + 1; x < columns.end; ++x)
                      keep_larger(pixel, line + x * channels, channels);
                    pixel += to.pixel;
                  }
                }
              }});
}

void bind_byte_pool(Binder& binder) {
  if (is_too_long_to_tabulate(binder)) return bind_reference(binder);
  binder.result_type().dtype == DType::int8 ? add_byte_pool<std::int8_t>(binder) : add_byte_pool<uint8_t>(binder);
}

}  // namespace
}  // namespace integer

std::vector<OperatorKind> integer_elementwise_operators() {
  using namespace integer;
  return {{converts_bytes<ir::Quantize>, with_table<bind_quantize>},
          {converts_bytes<ir::Dequantize>, with_table<bind_dequantize>},
          {is_sum_of_bytes, make_sum_of_bytes},
          {is_a<LookUp>, with_table<bind_look_up>},
          {is_a<ir::ChooseGrid>, stateless<bind_choose_grid>},
          {is_a<BytePool>, stateless<bind_byte_pool>}};
}

}  // namespace sampan::cpu
