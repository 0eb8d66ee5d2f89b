// The positions of the largest or smallest elements along an axis.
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

template <class T>
bool ranks_numbers(const ir::Node& node) {
  return is_a<T>(node) && (size_of(node.operand(0).dtype()) >= 4 || node.operand(0).dtype() == DType::uint8);
}

template <class T>
class LineRanker {
  using Rank = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  /// A rank above a position, so that sorting breaks ties by position.
  using Entry = std::conditional_t<sizeof(T) == 8, __uint128_t, std::uint64_t>;

 public:
  /// NaN is larger than every number, unless `nan_wins` puts it first either way.
  LineRanker(const Kernels& kernels, ir::Reduction extreme, bool nan_wins, int64_t length, int64_t count)
      : fold_(kernels.folding_loop(extreme, dtype_of<T>)),
        extreme_(extreme),
        nan_wins_(nan_wins),
        length_(length),
        count_(count) {}

  int64_t scratch_bytes() const { return capacity() * int64_t{sizeof(Entry)} + whole_blocks() * int64_t{sizeof(T)}; }

  void rank(const T* lines, int64_t line_count, int64_t* positions, std::byte* scratch) const {
    if (count_ == 1 && whole_blocks() == 0) return find_winners(lines, line_count, positions);
    for (int64_t i = 0; i < line_count; ++i) rank_line(lines + i * length_, positions + i * count_, scratch);
  }

 private:
  /// Of lines that are shorter than a block.
  void find_winners(const T* line, int64_t line_count, int64_t* positions) const {
    std::array<T, 256> extremes;
    const auto length = static_cast<int>(length_);
    for (int64_t first = 0; first < line_count; first += std::ssize(extremes)) {
      const int64_t lines = std::min(std::ssize(extremes), line_count - first);
      fold_({.in = {line}, .out = extremes.data(), .count = length, .lines = lines});
      for (int64_t l = 0; l < lines; ++l, line += length) {
        int winner = 0;
        if (const T extreme = extremes[l]; std::isnan(extreme)) {
          for (int i = 1; i < length; ++i) winner = entry(line[i], i) < entry(line[winner], winner) ? i : winner;
        } else {
          for (int i = length; i-- > 0;) winner = line[i] == extreme ? i : winner;
        }
        *positions++ = winner;
      }
    }
  }

  void rank_line(const T* line, int64_t* positions, std::byte* scratch) const {
    auto* const kept = reinterpret_cast<Entry*>(scratch);
    auto* const extremes = reinterpret_cast<T*>(kept + capacity());
    fold_({.in = {line}, .out = extremes, .count = block_length, .lines = whole_blocks()});
    Entry* end = kept;
    Entry bar = first_bar(extremes, kept);
    const auto keep_best = [&] {
      std::nth_element(kept, kept + count_ - 1, end);
      end = kept + count_;
      bar = end[-1];
    };
    for (int64_t first = 0; first < length_; first += block_length) {
      const int64_t block = first / block_length;
      if (block < whole_blocks() && !std::isnan(extremes[block]) && entry(extremes[block], first) > bar) continue;
      // A lone winner equals its block's extreme, unless that is NaN.
      const bool knows_winner = count_ == 1 && block < whole_blocks() && !std::isnan(extremes[block]);
      const int64_t begin = knows_winner ? std::find(line + first, line + length_, extremes[block]) - line : first;
      for (int64_t i = begin; i < std::min(knows_winner ? begin + 1 : first + block_length, length_); ++i) {
        *end = entry(line[i], i);
        if (*end < bar) ++end;
      }
      if (end - kept >= 2 * count_) keep_best();
    }
    keep_best();
    std::sort(kept, end);
    std::transform(kept, end, positions, [](Entry e) { return static_cast<std::uint32_t>(e); });
  }

  int64_t whole_blocks() const { return length_ / block_length; }
  int64_t capacity() const { return std::max(2 * count_ + block_length, whole_blocks()); }

  Entry entry(T x, int64_t position) const {
    constexpr Rank sign = Rank{1} << (8 * sizeof(Rank) - 1);
    Rank ascending = 0;
    if constexpr (std::is_integral_v<T>) {
      ascending = static_cast<Rank>(x) + sign;
    } else {
      const auto bits = std::bit_cast<Rank>(x);
      ascending = std::isnan(x) ? ~Rank{0} : bits >= sign ? sign - (bits - sign) : sign + bits;
    }
    const bool descends = extreme_ == ir::Reduction::max || (nan_wins_ && std::isnan(x));
    return Entry{descends ? ~ascending : ascending} << 32 | static_cast<Entry>(position);
  }

  /// An entry that the best are sure to lie below, since that many blocks have one that does. `room` is for the blocks.
  Entry first_bar(const T* extremes, Entry* room) const {
    if (whole_blocks() < count_) return ~Entry{0};
    for (int64_t b = 0; b < whole_blocks(); ++b) room[b] = entry(extremes[b], (b + 1) * block_length);
    if (count_ == 1) return *std::min_element(room, room + whole_blocks());
    std::nth_element(room, room + count_ - 1, room + whole_blocks());
    return room[count_ - 1];
  }

  Loop fold_;
  ir::Reduction extreme_;
  bool nan_wins_;
  int64_t length_;
  int64_t count_;
};

template <class T>
void add_ranking_of(Binder& binder, int axis, ir::Reduction extreme, bool nan_wins) {
  const View given = binder.operand(0);
  const int64_t length = given.shape[axis];
  if (length > INT32_MAX) return bind_reference(binder);
  Axes order = row_major(given.rank());
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const View in = dense(binder, given, order);
  const View out = binder.dense_result(order);
  const int64_t count = out.shape[axis];
  const LineRanker<T> ranker(binder.kernels(), extreme, nan_wins, length, count);
  binder.add({.kernel = binder.node().op().name(),
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = in.count() / length,
              .scratch_bytes = ranker.scratch_bytes(),
              .cycles = costs::per_computed * static_cast<double>(in.count()) +
                        costs::per_run * static_cast<double>(out.count()),
              .run = [ranker, length, count](const Part& part) {
                ranker.rank(part.reads[0].as<T>() + part.rows.begin * length, part.rows.size(),
                            part.writes[0].as<int64_t>() + part.rows.begin * count, part.scratch);
              }});
}

void add_ranking(Binder& binder, int axis, ir::Reduction extreme, bool nan_wins) {
  const DType dtype = binder.operand_type(0).dtype;
  (dtype == DType::float32   ? add_ranking_of<float>
   : dtype == DType::float64 ? add_ranking_of<double>
   : dtype == DType::int32   ? add_ranking_of<std::int32_t>
   : dtype == DType::int64   ? add_ranking_of<int64_t>
                             : add_ranking_of<std::uint8_t>)(binder, axis, extreme, nan_wins);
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
  return {{ranks_numbers<ir::TopK>, stateless<bind_top_k>},
          {ranks_numbers<ir::ArgExtreme>, stateless<bind_arg_extreme>}};
}

}  // namespace sampan::cpu
