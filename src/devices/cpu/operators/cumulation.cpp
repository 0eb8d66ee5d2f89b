// Running sums along an axis, and ranges. Like the reference, they are kept in the widest type of their kind.
#include <algorithm>

#include "base/elements.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/arange.h"
#include "ops/cumulative_sum.h"

namespace sampan::cpu {
namespace {

/// How many lines advance together, where they lie side by side.
constexpr int64_t summed_lines = 512;

template <class T>
using Widest = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

template <class Find>
auto with_wide_type(DType dtype, Find find) {
  return dtype == DType::float32   ? find(float())
         : dtype == DType::float64 ? find(double())
         : dtype == DType::int32   ? find(std::int32_t{0})
                                   : find(int64_t{0});
}

template <class T>
void accumulate_lines(const std::byte* from, std::byte* to, int64_t length, int64_t step, int64_t lines,
                      bool is_exclusive) {
  using Sum = Widest<T>;
  const T* in = reinterpret_cast<const T*>(from);
  T* out = reinterpret_cast<T*>(to);
  if (is_exclusive) {
    std::fill_n(out, lines, 0);
    if (--length > 0) out += step;
  }
  if (lines == 1) {
    Sum sum = 0;
    for (int64_t i = 0; i < length; ++i) out[i * step] = static_cast<T>(sum += static_cast<Sum>(in[i * step]));
    return;
  }
  std::array<Sum, summed_lines> sums;
  std::fill_n(sums.begin(), lines, 0);
  for (int64_t i = 0; i < length; ++i) {
#pragma omp simd
    for (int64_t l = 0; l < lines; ++l)
      out[i * step + l] = static_cast<T>(sums[l] += static_cast<Sum>(in[i * step + l]));
  }
}

bool accepts_cumulation(const ir::Node& node) {
  return is_a<ir::CumulativeSum>(node) && node.operand(1).is_constant() && size_of(node.result().dtype()) >= 4;
}

void bind_cumulation(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::CumulativeSum>();
  const View given = binder.operand(0);
  const int axis = normalize_axis(elements<int64_t>(binder.node().operand(1).tensor())[0], given.rank());
  const View in = dense(binder, given, given.order());
  const View out = binder.dense_result(given.order());
  const int64_t length = out.shape[axis];
  const int64_t inner = out.strides[axis];
  const auto kernel = with_wide_type(out.dtype, []<class T>(T) { return &accumulate_lines<T>; });
  binder.add({.kernel = op.name,
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = out.count() / (length * inner),
              .slices = ceil_div(inner, summed_lines),
              .cycles = static_cast<double>(out.count()) * costs::per_computed,
              .run = [=, size = out.element_size()](const Part& part) {
                for (int64_t row = part.rows.begin; row < part.rows.end; ++row) {
                  for (int64_t at = part.slices.begin * summed_lines; at < part.slices.end * summed_lines;
                       at += summed_lines) {
                    const int64_t first = ((row * length + (op.reverse ? length - 1 : 0)) * inner + at) * size;
                    kernel(part.reads[0].data + first, part.writes[0].data + first, length, op.reverse ? -inner : inner,
                           std::min(summed_lines, inner - at), op.exclusive);
                  }
                }
              }});
}

template <class T>
void count_off(const Part& part) {
  const auto start = static_cast<Widest<T>>(*part.reads[0].as<T>());
  const auto step = static_cast<Widest<T>>(*part.reads[1].as<T>());
  T* out = part.writes[0].as<T>();
  const auto end = static_cast<std::int32_t>(part.rows.end);
#pragma omp simd
  for (auto i = static_cast<std::int32_t>(part.rows.begin); i < end; ++i)
    out[i] = static_cast<T>(start + static_cast<Widest<T>>(i) * step);
}

void bind_range(Binder& binder) {
  if (binder.result_type().count().number() > INT32_MAX) return bind_reference(binder);
  const View out = binder.dense_result({0});
  binder.add({.kernel = ir::Arange::name,
              .reads = {Binder::whole(binder.operand(0)), Binder::whole(binder.operand(2))},
              .writes = {Binder::whole(out)},
              .rows = out.count(),
              .cycles = static_cast<double>(out.count()) * costs::per_streamed,
              .run = with_wide_type(out.dtype, []<class T>(T) { return &count_off<T>; })});
}

}  // namespace

std::vector<OperatorKind> cumulation_operators() {
  const auto accepts_range = [](const ir::Node& node) {
    return is_a<ir::Arange>(node) && size_of(node.result().dtype()) >= 4;
  };
  return {{accepts_cumulation, stateless<bind_cumulation>}, {accepts_range, stateless<bind_range>}};
}

}  // namespace sampan::cpu
