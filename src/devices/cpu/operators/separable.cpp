#include "devices/cpu/operators/separable.h"

#include <algorithm>
#include <cmath>

#include "devices/cpu/operators/layout.h"
#include "devices/cpu/schedule/costs.h"

namespace sampan::cpu {
namespace {

/// The elements inside the axis that one call takes, so that a window's rows stay in the nearest cache.
constexpr int64_t line_slice = 512;

/// Some outputs of one line. Both pointers are at its position 0.
struct Line {
  const float* in;
  float* out;
  Range outputs;
  int64_t channels;
};

struct Lines {
  View view;  ///< dense in `order`
  Axes order;
  int64_t inner;  ///< how many elements lie inside the axis
};

/// Where too few elements lie inside the axis to fill a vector and the windows are long, a copy turns it outermost.
Lines lined_up(Binder& binder, const View& in, int axis, double taps) {
  constexpr int64_t least_channels = 8;
  constexpr double most_scalar_taps = 4;
  Axes order = in.order();
  const bool is_narrow = dense_strides(in.shape, order)[axis] < least_channels;
  if (is_narrow && taps > most_scalar_taps && in.count() / in.shape[axis] >= least_channels)
    std::ranges::stable_partition(order, [&](int other) { return other == axis; });
  return {dense(binder, in, order), order, dense_strides(in.shape, order)[axis]};
}

template <class Kernel>
View add_lines(Binder& binder, const Lines& lines, int axis, int64_t length, double taps, Kernel kernel) {
  const View& in = lines.view;
  const int64_t inner = lines.inner;
  const int64_t outer = in.count() / in.shape[axis] / inner;
  Shape shape = in.shape;
  shape[axis] = length;
  View out = binder.temporary(in.dtype, shape, lines.order);
  const double per_tap = inner < binder.kernels().lanes ? costs::per_computed : costs::per_streamed;
  binder.add(
      {.kernel = binder.node().op().name(),
       .reads = {Binder::whole(in)},
       .writes = {Binder::whole(out)},
       .rows = outer * length,
       .slices = ceil_div(inner, line_slice),
       .cycles = static_cast<double>(out.count()) * taps * per_tap,
       .run = [=, kernel = std::move(kernel), from = in.shape[axis]](const Part& part) {
         for (int64_t line = part.rows.begin / length; line * length < part.rows.end; ++line) {
           const Range outputs{std::max<int64_t>(part.rows.begin - line * length, 0),
                               std::min(part.rows.end - line * length, length)};
           for (int64_t at = part.slices.begin * line_slice; at < part.slices.end * line_slice; at += line_slice) {
             kernel(Line{part.reads[0].as() + line * from * inner + at,
                         part.writes[0].as() + line * length * inner + at, outputs, std::min(line_slice, inner - at)});
           }
         }
       }});
  return out;
}

template <class Rule>
RowResampling<Rule> as_image_row(const Line& line, Rule whole_row, const std::vector<Rule>& rules, int64_t inner) {
  return {{const_cast<float*>(line.in), 0, inner},
          whole_row,
          rules.data() + line.outputs.begin,
          line.out + line.outputs.begin * inner,
          inner,
          line.outputs.size(),
          line.channels};
}

/// The table of a LineMixing.
struct Pickings {
  std::vector<Picking> all;
  std::vector<int64_t> ends;
  bool has_weights = false;  ///< other than 1

  /// Adds a vector of results. Each has its terms in order, by their offsets in a line of this length.
  void add(std::span<const std::vector<Sample>> terms, int64_t length, int64_t lanes) {
    std::array<size_t, std::size(Picking{}.lanes)> taken{};
    while (true) {
      Picking next{INT64_MAX, {}, {}};
      for (size_t i = 0; i < terms.size(); ++i)
        if (taken[i] < terms[i].size()) next.first = std::min(next.first, terms[i][taken[i]].offset);
      if (next.first == INT64_MAX) break;
      next.first = std::max<int64_t>(std::min(next.first, length - lanes), 0);
      std::ranges::fill(next.lanes, -1);
      for (size_t i = 0; i < terms.size(); ++i) {
        if (taken[i] == terms[i].size() || terms[i][taken[i]].offset >= next.first + lanes) continue;
        const auto [offset, weight] = terms[i][taken[i]++];
        next.lanes[i] = static_cast<std::int32_t>(offset - next.first);
        next.weights[i] = weight;
        has_weights |= weight != 1;
      }
      all.push_back(next);
    }
    ends.push_back(std::ssize(all));
  }
};

/// Where the elements inside the axis fill no vector, vectors run along it instead, if the table for that stays small.
/// `terms(i, add)` calls `add(position, weight)` for each term of result i.
template <class Terms>
std::optional<View> mixed_within_lines(Binder& binder, const Lines& lines, int axis, int64_t length, double taps,
                                       bool is_max, Terms terms) {
  constexpr double most_terms = 1 << 17;
  constexpr int64_t most_inner = 4;
  const View& in = lines.view;
  const int64_t inner = lines.inner;
  const int64_t lanes = binder.kernels().lanes;
  const int64_t own_from = in.shape[axis] * inner, own_to = length * inner;
  // Short lines are taken several at a time, as one.
  int64_t abreast = std::max<int64_t>(line_slice / std::max(own_from, own_to), 1);
  while (in.count() / own_from % abreast != 0) --abreast;
  const int64_t from = abreast * own_from, to = abreast * own_to;
  if (inner > most_inner || static_cast<double>(std::max(from, to)) * taps > most_terms) return std::nullopt;
  Pickings pickings;
  std::vector<std::vector<Sample>> own(lanes);
  for (int64_t i = 0; i < to; ++i) {
    own[i % lanes].clear();
    const int64_t origin = i / own_to * own_from + i % inner;
    terms(i % own_to / inner,
          [&](int64_t at, float weight) { own[i % lanes].push_back({origin + at * inner, weight}); });
    if (own[i % lanes].empty()) return std::nullopt;
    if ((i + 1) % lanes == 0 || i + 1 == to) pickings.add(std::span(own).first(i % lanes + 1), from, lanes);
  }
  Shape shape = in.shape;
  shape[axis] = length;
  View out = binder.temporary(in.dtype, shape, lines.order);
  binder.add({.kernel = binder.node().op().name(),
              .reads = {Binder::whole(in)},
              .writes = {Binder::whole(out)},
              .rows = in.count() / from,
              .slices = ceil_div(to, line_slice),
              .cycles = static_cast<double>(out.count()) * taps * costs::per_streamed,
              .run = [=, kernel = binder.kernels().mix_line, table = std::move(pickings)](const Part& part) {
                for (int64_t line = part.rows.begin; line < part.rows.end; ++line) {
                  kernel({part.reads[0].as() + line * from, from, part.writes[0].as() + line * to,
                          part.slices.begin * line_slice, std::min(part.slices.end * line_slice, to), table.all.data(),
                          table.ends.data(), is_max, !table.has_weights && table.all.size() == table.ends.size()});
                }
              }});
  return out;
}

float pooled_numbers(const float* line, const Span& span, bool is_max) {
  float sum = 0;
  float largest = -INFINITY;
  bool has_nan = false;
  for (int64_t at = span.begin; at < span.end; ++at) {
    sum += line[at];
    largest = std::max(largest, line[at]);
    has_nan |= std::isnan(line[at]);
  }
  return !is_max ? sum * span.weight : has_nan ? NAN : largest;
}

}  // namespace

View pooled_along(Binder& binder, const View& in, int axis, std::vector<Span> spans, bool is_max) {
  const int64_t length = std::ssize(spans);
  const auto taps = static_cast<double>(std::max<int64_t>(spans[length / 2].end - spans[length / 2].begin, 1));
  const Lines lines = lined_up(binder, in, axis, taps);
  const auto terms = [&](int64_t i, auto add) {
    for (int64_t at = spans[i].begin; at < spans[i].end; ++at) add(at, spans[i].weight);
  };
  if (auto mixed = mixed_within_lines(binder, lines, axis, length, taps, is_max, terms)) return *mixed;
  const auto kernel = is_max ? binder.kernels().max_pool : binder.kernels().average_pool;
  return add_lines(binder, lines, axis, length, taps,
                   [=, inner = lines.inner, spans = std::move(spans)](const Line& line) {
                     if (inner > 1) return kernel(as_image_row(line, Span{0, 1, 1}, spans, inner));
                     for (int64_t i = line.outputs.begin; i < line.outputs.end; ++i)
                       line.out[i] = pooled_numbers(line.in, spans[i], is_max);
                   });
}

View blended_along(Binder& binder, const View& in, int axis, std::vector<Blend> blends) {
  const int64_t length = std::ssize(blends);
  const Lines lines = lined_up(binder, in, axis, 2);
  const auto terms = [&](int64_t i, auto add) {
    add(blends[i].below, 1 - blends[i].weight);
    if (blends[i].weight != 0) add(blends[i].above, blends[i].weight);
  };
  if (auto mixed = mixed_within_lines(binder, lines, axis, length, 2, false, terms)) return *mixed;
  const auto kernel = binder.kernels().resize;
  return add_lines(
      binder, lines, axis, length, 1, [=, inner = lines.inner, blends = std::move(blends)](const Line& line) {
        if (inner > 1) return kernel(as_image_row(line, Blend{0, 0, 0}, blends, inner));
        for (int64_t i = line.outputs.begin; i < line.outputs.end; ++i) {
          const auto [below, above, weight] = blends[i];
          line.out[i] = weight == 0 ? line.in[below] : line.in[below] * (1 - weight) + line.in[above] * weight;
        }
      });
}

View mixed_along(Binder& binder, const View& in, int axis, WeightedSums sums) {
  const int64_t length = std::ssize(sums.ends);
  const double taps = static_cast<double>(sums.samples.size()) / static_cast<double>(length);
  const Lines lines = lined_up(binder, in, axis, taps);
  const auto terms = [&](int64_t i, auto add) {
    for (int64_t s = i > 0 ? sums.ends[i - 1] : 0; s < sums.ends[i]; ++s)
      add(sums.samples[s].offset, sums.samples[s].weight);
  };
  if (auto mixed = mixed_within_lines(binder, lines, axis, length, taps, false, terms)) return *mixed;
  for (Sample& sample : sums.samples) sample.offset *= lines.inner;
  const auto kernel = binder.kernels().mix;
  return add_lines(binder, lines, axis, length, taps,
                   [=, inner = lines.inner, sums = std::move(sums)](const Line& line) {
                     for (int64_t i = line.outputs.begin; i < line.outputs.end; ++i) {
                       const int64_t first = i > 0 ? sums.ends[i - 1] : 0;
                       const int64_t count = sums.ends[i] - first;
                       const Sample* samples = sums.samples.data() + first;
                       if (inner > 1) {
                         kernel({line.in, samples, &count, line.out + i * inner, 0, 1, line.channels});
                         continue;
                       }
                       float sum = 0;
                       for (int64_t s = 0; s < count; ++s) sum += samples[s].weight * line.in[samples[s].offset];
                       line.out[i] = sum;
                     }
                   });
}

Axes in_cheapest_order(Axes axes, const Shape& from, const Shape& to) {
  std::ranges::sort(axes, {},
                    [&](int axis) { return to[axis] <= from[axis] ? std::pair(0, axis) : std::pair(1, -axis); });
  return axes;
}

}  // namespace sampan::cpu
