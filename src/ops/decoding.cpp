#include "ops/decoding.h"

#include <algorithm>

#include "base/elements.h"
#include "ops/operands.h"
#include "ops/recurrence.h"

namespace sampan::ir {
namespace {

/// The best sum of `scores[from] + transitions[from][to]` for each `to`. Whole blocks let the compiler vectorise it.
template <class Real>
void best_arrivals(const Real* scores, const Real* transitions, int64_t tags, Real* best) {
  const auto find = [&]<size_t Count>(std::array<Real, Count> highest) {
    for (int64_t next = 0; next < tags; next += Count) {
      const int64_t first = std::min<int64_t>(next, tags - Count);  // the last block overlaps the one before it
      checkpoint(tags * std::ssize(highest));
      highest.fill(-std::numeric_limits<Real>::infinity());
      for (int64_t from = 0; from < tags; ++from) {
        const Real* row = transitions + from * tags + first;
        const Real score = scores[from];
#pragma GCC unroll 8
        for (size_t i = 0; i < Count; ++i) highest[i] = highest[i] > score + row[i] ? highest[i] : score + row[i];
      }
      std::ranges::copy(highest, best + first);
    }
  };
  tags >= 32 ? find(std::array<Real, 32>{}) : tags >= 8 ? find(std::array<Real, 8>{}) : find(std::array<Real, 1>{});
}

/// Fills `path` and returns its score. Every step's scores are kept, so only the path's own choices are worked out.
template <class Real>
Real decode(const Real* emissions, const Real* transitions, int64_t tags, bool has_end_tags, std::span<int64_t> path) {
  const int64_t last = std::max<int64_t>(std::ssize(path) - 1, 0);
  Working<Real> table = filled<Real>((last + 1) * tags);
  const auto scores = [&](int64_t step) { return std::span(table).subspan(step * tags, tags); };
  const auto add = [&](int64_t step, const Real* terms) {
    checkpoint(tags);
    for (Real& score : scores(step)) score += *terms++;
  };
  if (has_end_tags) add(0, transitions + (tags - 1) * tags);
  for (int64_t step = 0; step <= last; ++step) {
    if (step > 0) best_arrivals(scores(step - 1).data(), transitions, tags, scores(step).data());
    add(step, emissions + step * tags);
  }
  if (has_end_tags && !path.empty()) add(last, transitions + (tags - 2) * tags);
  for (int64_t step = std::ssize(path) - 1; step >= 0; --step) {
    checkpoint(tags);
    const std::span<Real> options = scores(step);
    for (int64_t from = 0; step < last && from < tags; ++from)
      options[from] += transitions[from * tags + path[step + 1]];
    path[step] = std::ranges::max_element(options) - options.begin();
  }
  return std::ranges::max(scores(last));
}

template <class Real>
std::vector<Tensor> decode_all(bool has_end_tags, Tensors operands) {
  const auto [batch, steps, tags] = Around(operands[0].shape(), 1);
  const std::vector<int64_t> lengths = sequence_lengths(operands[2], steps);
  const int64_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  Working<Real> scores = filled<Real>(batch);
  Working<int64_t> paths = filled<int64_t>(batch * longest);
  for (int64_t b = 0; b < batch; ++b) {
    scores[b] = decode(operands[0].values<Real>().data() + b * steps * tags, operands[1].values<Real>().data(), tags,
                       has_end_tags, std::span(paths).subspan(b * longest, lengths[b]));
  }
  return {tensor_of({batch}, scores), tensor_of({batch, longest}, paths)};
}

}  // namespace

std::vector<Type> Viterbi::infer(Types operands) const {
  const Type& emissions = operands[0];
  require_real(emissions);
  require_same_dtype(emissions, operands[1]);
  require_rank(emissions, 3, "the emissions");
  require(emissions.dim(1) != 0 && !is_negative(emissions.dim(2) - (has_end_tags ? 2 : 1)), "the emissions ",
          emissions.shape, " have too few steps or tags");
  require_shape(operands[1], {emissions.dim(2), emissions.dim(2)}, "the transitions");
  require_integers(operands[2], {emissions.dim(0)}, "the sequence lengths");
  return {{emissions.dtype, {emissions.dim(0)}}, {DType::int64, {emissions.dim(0), Size::symbol()}}};
}

std::vector<Tensor> Viterbi::compute(Tensors operands) const {
  return with_real_type(operands[0], [&]<class Real>(Real) { return decode_all<Real>(has_end_tags, operands); });
}

Type GatherTree::infer(Types operands) const {
  require_rank(operands[0], 3, "the tokens");
  require_integers(operands[0], operands[0].shape, "the tokens");
  require_integers(operands[1], operands[0].shape, "the parents");
  return {operands[0].dtype, operands[0].shape};
}

void GatherTree::reference(Tensors operands, Tensor& out) const {
  const auto [steps, batch, beams] = Around(out.shape(), 1);
  const Working<int64_t> tokens = working_copy<int64_t>(operands[0]);
  const Working<int64_t> parents = working_copy<int64_t>(operands[1]);
  Working<int64_t> traced = filled<int64_t>(out.size());
  for (int64_t sequence = 0; sequence < batch * beams; ++sequence) {
    int64_t beam = sequence % beams;
    for (int64_t step = steps - 1; step >= 0; --step) {
      checkpoint();
      require(beam >= 0 && beam < beams, "the parent ", beam, " is out of range for ", beams, " beams");
      const int64_t source = (step * batch + sequence / beams) * beams + beam;
      traced[step * batch * beams + sequence] = tokens[source];
      beam = parents[source];
    }
  }
  store(traced, out);
}

}  // namespace sampan::ir
