#include "ops/proposals.h"

#include <cmath>

#include "base/elements.h"
#include "ops/boxes.h"
#include "ops/operands.h"
#include "ops/roi.h"

namespace sampan::ir {
namespace {

void require_boxes(const Type& boxes) {
  require_real(boxes);
  require_rank(boxes, 2, "the boxes");
  require_shape(boxes, {boxes.dim(0), 4}, "the boxes");
}

template <class Real>
Tensor box_tensor(const Working<Box<Real>>& boxes) {
  Tensor tensor(dtype_of<Real>, {std::ssize(boxes), 4});
  auto next = tensor.values<Real>().begin();
  for (const auto& [left, top, right, bottom] : boxes)
    next = std::ranges::copy(std::array{left, top, right, bottom}, next).out;
  return tensor;
}

Tensor count_tensor(const Working<int64_t>& counts) { return make_tensor(DType::int32, {std::ssize(counts)}, counts); }

/// One axis of a proposal. The pointers are at that axis of their boxes.
template <class Real>
std::array<Real, 2> move_anchor(const Real* anchor, const Real* delta, const Real* factor, Real image, Real extra) {
  const Real max_growth = std::log(1000.0 / 16);
  const Real side = anchor[2] - anchor[0] + extra;
  const Real centre = factor[0] * delta[0] * side + (anchor[0] + side / 2);
  const Real half = std::exp(std::min(factor[2] * delta[2], max_growth)) * side / 2;
  const auto clipped = [&](Real x) { return std::max<Real>(std::min(x, image - extra), 0); };
  return {clipped(centre - half), clipped(centre + half - extra)};
}

template <class Real>
std::vector<Tensor> generate(const GenerateProposals& op, Tensors operands) {
  const auto data = [&](size_t i) { return operands[i].values<Real>().data(); };
  const int64_t anchors = operands[0].shape()[1];
  const Real extra = op.counts_pixels ? 1 : 0;
  Working<Box<Real>> boxes;
  Working<Real> scores;
  Working<int64_t> counts = filled<int64_t>(operands[0].shape()[0]);
  for (int64_t n = 0; n < std::ssize(counts); ++n) {
    Suppressor<Real> suppressor(op.overlap_threshold, extra, op.eta);
    for (const auto& [score, index] : best_scores<Real>(data(0) + n * anchors, anchors, 1, -INFINITY, op.candidates)) {
      if (counts[n] == op.kept) break;
      checkpoint();
      bool is_usable = true;
      const auto along = [&, first = 4 * index](int64_t axis) {
        const Real image = data(2)[2 * n + 1 - axis];
        const auto ends = move_anchor(data(3) + first + axis, data(1) + 4 * n * anchors + first + axis,
                                      data(4) + first + axis, image, extra);
        const Real side = ends[1] - ends[0] + extra;
        is_usable = is_usable && side >= op.least_side && (!op.counts_pixels || ends[0] + side / 2 <= image);
        return ends;
      };
      const auto [left, right] = along(0);
      const auto [top, bottom] = along(1);
      const Box<Real> box{left, top, right, bottom};
      if (!is_usable || (std::isfinite(op.overlap_threshold) && !suppressor.keeps(box))) continue;
      boxes.push_back(box);
      scores.push_back(score);
      ++counts[n];
    }
    if (counts[n] > 0) continue;
    boxes.push_back({});
    scores.push_back(0);
    counts[n] = 1;
  }
  return {box_tensor(boxes), tensor_of({std::ssize(scores), 1}, scores), count_tensor(counts)};
}

template <class Real>
std::vector<Tensor> distribute(const DistributeProposals& op, Tensors operands) {
  const Real* corners = operands[0].values<Real>().data();
  const int64_t total = operands[0].shape()[0];
  const std::vector<Range> images = image_rows(operands[1], total);
  Working<int64_t> levels = filled<int64_t>(total);
  for (int64_t row = 0; row < total; ++row) {
    checkpoint();
    const Real side = std::sqrt(Box<Real>::at(corners + 4 * row).area(op.counts_pixels ? 1 : 0));
    const Real level = std::floor(std::log2(side / static_cast<Real>(op.reference_side) + Real(1e-6)) +
                                  static_cast<Real>(op.reference_level));
    levels[row] = static_cast<int64_t>(std::fmin(std::fmax(level, op.lowest_level), op.highest_level));
  }
  std::vector<Tensor> results;
  std::vector<Tensor> all_counts;
  Working<int64_t> places = filled<int64_t>(total);
  int64_t placed = 0;
  for (int64_t level = op.lowest_level; level <= op.highest_level; ++level) {
    Working<Box<Real>> boxes;
    Working<int64_t> counts = filled<int64_t>(images.size());
    for (size_t n = 0; n < images.size(); ++n) {
      for (int64_t row = images[n].begin; row < images[n].end; ++row) {
        checkpoint();
        if (levels[row] != level) continue;
        boxes.push_back(Box<Real>::at(corners + 4 * row));
        places[row] = placed++;
        ++counts[n];
      }
    }
    results.push_back(box_tensor(boxes));
    all_counts.push_back(count_tensor(counts));
  }
  results.insert(results.end(), all_counts.begin(), all_counts.end());
  results.push_back(make_tensor(DType::int32, {total, 1}, places));
  return results;
}

template <class Real>
std::vector<Tensor> collect(const CollectProposals& op, Tensors operands) {
  const int64_t total = operands[0].shape()[0];
  Working<int64_t> counts = filled<int64_t>(operands[2].shape()[1]);
  Working<size_t> image_of;
  size_t list = 0;
  for (const Range rows : image_rows(operands[2], total)) image_of.resize(rows.end, list++ % counts.size());
  auto best = best_scores<Real>(operands[1].values<Real>().data(), total, 1, -INFINITY, op.kept);
  std::ranges::stable_sort(best, with_checkpoints(), [&](const Scored<Real>& item) { return image_of[item.index]; });
  Working<Box<Real>> boxes;
  for (const Scored<Real>& item : best) {
    boxes.push_back(Box<Real>::at(operands[0].values<Real>().data() + 4 * item.index));
    ++counts[image_of[item.index]];
  }
  return {box_tensor(boxes), count_tensor(counts)};
}

}  // namespace

Attributes GenerateProposals::attributes() const {
  return {{"candidates", candidates},
          {"kept", kept},
          {"overlap_threshold", overlap_threshold},
          {"eta", eta},
          {"least_side", least_side},
          {"counts_pixels", counts_pixels}};
}

std::vector<Type> GenerateProposals::infer(Types operands) const {
  const Type& scores = operands[0];
  require_real(scores);
  for (size_t i = 1; i < operands.size(); ++i) require_same_dtype(scores, operands[i]);
  require_rank(scores, 2, "the scores");
  require_shape(operands[1], {scores.dim(0), scores.dim(1), 4}, "the deltas");
  require_shape(operands[2], {scores.dim(0), 2}, "the image sizes");
  require_shape(operands[3], {scores.dim(1), 4}, "the anchors");
  require_shape(operands[4], {scores.dim(1), 4}, "the variances");
  const Size count = Size::symbol();
  return {{scores.dtype, {count, 4}}, {scores.dtype, {count, 1}}, {DType::int32, {scores.dim(0)}}};
}

std::vector<Tensor> GenerateProposals::compute(Tensors operands) const {
  return with_real_type(operands[0], [&]<class Real>(Real) { return generate<Real>(*this, operands); });
}

Attributes DistributeProposals::attributes() const {
  return {{"lowest_level", lowest_level},
          {"highest_level", highest_level},
          {"reference_level", reference_level},
          {"reference_side", reference_side},
          {"counts_pixels", counts_pixels}};
}

std::vector<Type> DistributeProposals::infer(Types operands) const {
  constexpr int64_t max_level = 64;
  require(lowest_level >= 0 && lowest_level <= highest_level && highest_level <= max_level, "the levels ", lowest_level,
          " to ", highest_level, " are not a range within 0 to ", max_level);
  require(reference_side > 0, "the reference scale must be positive, but is ", reference_side);
  require_boxes(operands[0]);
  require_integers(operands[1], {operands[1].count()}, "the counts of boxes");
  std::vector<Type> results;
  for (int64_t level = lowest_level; level <= highest_level; ++level)
    results.emplace_back(operands[0].dtype, Dims{Size::symbol(), 4});
  results.resize(2 * results.size(), {DType::int32, operands[1].shape});
  results.emplace_back(DType::int32, Dims{operands[0].dim(0), 1});
  return results;
}

std::vector<Tensor> DistributeProposals::compute(Tensors operands) const {
  return with_real_type(operands[0], [&]<class Real>(Real) { return distribute<Real>(*this, operands); });
}

std::vector<Type> CollectProposals::infer(Types operands) const {
  require(kept >= 0, "cannot keep ", kept, " boxes");
  require_boxes(operands[0]);
  require_same_dtype(operands[0], operands[1]);
  require_shape(operands[1], {operands[0].dim(0)}, "the scores");
  require_integers(operands[2], {operands[2].dim(0), operands[2].dim(1)}, "the counts of boxes");
  return {{operands[0].dtype, {Size::symbol(), 4}}, {DType::int32, {operands[2].dim(1)}}};
}

std::vector<Tensor> CollectProposals::compute(Tensors operands) const {
  return with_real_type(operands[0], [&]<class Real>(Real) { return collect<Real>(*this, operands); });
}

}  // namespace sampan::ir
