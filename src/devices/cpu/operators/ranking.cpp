// The positions of the largest or smallest float32 elements along an axis.
#include <algorithm>
#include <cmath>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/arg_extreme.h"
#include "ops/search.h"

namespace sampan::cpu {
namespace {

/// Lines are scanned in blocks, and the vector kernel tells which of them hold nothing of interest.
constexpr int64_t block_length = 64;

/// A rank in the upper half and a position in the lower, so that sorting breaks ties by position.
using Entry = std::uint64_t;

template <class T>
bool ranks_floats(const ir::Node& node) {
  return is_a<T>(node) && node.operand(0).dtype() == DType::float32;
}

class LineRanker {
 public:
  /// NaN is larger than every number, unless `nan_wins` puts it first either way.
  LineRanker(const Kernels& kernels, ir::Reduction extreme, bool nan_wins, int64_t length, int64_t count)
      : reduce_(kernels.reduce_along_rows), extreme_(extreme), nan_wins_(nan_wins), length_(length), count_(count) {}

  int64_t scratch_bytes() const {
    return capacity() * int64_t{sizeof(Entry)} + whole_blocks() * int64_t{sizeof(float)};
  }

  void rank(const float* line, int64_t* positions, std::byte* scratch) const {
    auto* const kept = reinterpret_cast<Entry*>(scratch);
    auto* const extremes = reinterpret_cast<float*>(kept + capacity());
    if (count_ == 1 && whole_blocks() == 0) {
      Entry best = entry(line[0], 0);
      for (int64_t i = 1; i < length_; ++i) best = std::min(best, entry(line[i], i));
      *positions = static_cast<std::uint32_t>(best);
      return;
    }
    if (whole_blocks() > 0) reduce_(extreme_, {whole_blocks(), block_length, line, block_length, extremes, 1}, 1);
    Entry* end = kept;
    Entry bar = ~Entry{0};
    const auto keep_best = [&] {
      std::nth_element(kept, kept + count_ - 1, end);
      end = kept + count_;
      bar = end[-1];
    };
    for (int64_t first = 0; first < length_; first += block_length) {
      const int64_t block = first / block_length;
      if (block < whole_blocks() && !std::isnan(extremes[block]) && entry(extremes[block], first) > bar) continue;
      for (int64_t i = first; i < std::min(first + block_length, length_); ++i) {
        *end = entry(line[i], i);
        if (*end < bar) ++end;
      }
      if (end - kept >= 2 * count_) keep_best();
    }
    keep_best();
    std::sort(kept, end);
    std::transform(kept, end, positions, [](Entry e) { return static_cast<std::uint32_t>(e); });
  }

 private:
  int64_t whole_blocks() const { return length_ / block_length; }
  int64_t capacity() const { return 2 * count_ + block_length; }

  Entry entry(float x, int64_t position) const {
    constexpr std::uint32_t sign = 1U << 31;
    const auto bits = std::bit_cast<std::uint32_t>(x);
    const std::uint32_t ascending = std::isnan(x) ? ~0U : bits >= sign ? sign - (bits - sign) : sign + bits;
    const bool descends = extreme_ == ir::Reduction::max || (nan_wins_ && std::isnan(x));
    return Entry{descends ? ~ascending : ascending} << 32 | static_cast<Entry>(position);
  }

  decltype(Kernels::reduce_along_rows) reduce_;
  ir::Reduction extreme_;
  bool nan_wins_;
  int64_t length_;
  int64_t count_;
};

void add_ranking(Binder& binder, int axis, ir::Reduction extreme, bool nan_wins) {
  const View given = binder.operand(0);
  const int64_t length = given.shape[axis];
  if (length > INT32_MAX) return bind_reference(binder);
  Axes order = row_major(given.rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const View in = dense(binder, given, order);
  const View out = binder.dense_result(order);
  const int64_t count = out.shape[axis];
  const LineRanker ranker(binder.kernels(), extreme, nan_wins, length, count);
  binder.add({.kernel = binder.node().op().name(),
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = in.count() / length,
              .scratch_bytes = ranker.scratch_bytes(),
              .cycles = costs::per_computed * static_cast<double>(in.count()) +
                        costs::per_run * static_cast<double>(out.count()),
              .run = [ranker, length, count](const Part& part) {
                for (int64_t row = part.rows.begin; row < part.rows.end; ++row) {
                  ranker.rank(part.reads[0].as() + row * length, part.writes[0].as<int64_t>() + row * count,
                              part.scratch);
                }
              }});
}

void bind_top_k(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::TopK>();
  add_ranking(binder, op.axis, op.direction == ir::Direction::descending ? ir::Reduction::max : ir::Reduction::min,
              false);
}

void bind_arg_extreme(Binder& binder) {
  const auto& op = *binder.node().op().as<ir::ArgExtreme>();
  add_ranking(binder, op.axis, op.extreme, true);
}

}  // namespace

std::vector<OperatorKind> ranking_operators() {
  return {{ranks_floats<ir::TopK>, stateless<bind_top_k>}, {ranks_floats<ir::ArgExtreme>, stateless<bind_arg_extreme>}};
}

}  // namespace sampan::cpu
