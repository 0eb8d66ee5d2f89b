// What the ops that select boxes share. They work in the precision of their operands, which decides the close calls.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "graph/type.h"

namespace sampan::ir {

/// `extra` is 1 where a box includes the pixels of both its borders, and otherwise 0.
template <class Real>
struct Box {
  Real left, top, right, bottom;

  static Box at(const Real* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }
  /// A box that overlaps no other, nor itself.
  static Box nowhere() {
    constexpr Real far = std::numeric_limits<Real>::infinity();
    return {far, far, -far, -far};
  }
  Real area(Real extra) const {
    return right < left || bottom < top ? 0 : (right - left + extra) * (bottom - top + extra);
  }
};

/// A growing list of boxes, laid out so that the compiler vectorises comparing a new one with a block of them.
template <class Real>
class BoxList {
 public:
  static constexpr size_t block_size = 16;
  using Lanes = std::array<Real, block_size>;

  explicit BoxList(Real extra) : extra_(extra) {}

  size_t block_count() const { return blocks_.size(); }

  void add(const Box<Real>& box) {
    if (size_ % block_size == 0) {
      Block& fresh = blocks_.emplace_back();
      for (size_t lane = 0; lane < block_size; ++lane) set(fresh, lane, Box<Real>::nowhere());
    }
    set(blocks_.back(), size_++ % block_size, box);
  }

  /// The intersection over union with each box of a block; 0 beyond the last box, and NaN for touching empty boxes.
  Lanes overlaps(Box<Real> box, size_t index) const {
    const Block& block = blocks_[index];
    const Real area = box.area(extra_);
    Lanes ratios;
    std::array<int, block_size> apart;
    for (size_t i = 0; i < block_size; ++i) {
      const Box<Real> other{block.left[i], block.top[i], block.right[i], block.bottom[i]};
      const Real shared = (std::min(box.right, other.right) - std::max(box.left, other.left) + extra_) *
                          (std::min(box.bottom, other.bottom) - std::max(box.top, other.top) + extra_);
      ratios[i] = shared / (area + block.area[i] - shared);
      apart[i] = int{other.left > box.right} | int{other.right < box.left} | int{other.top > box.bottom} |
                 int{other.bottom < box.top};
    }
    for (size_t i = 0; i < block_size; ++i) ratios[i] = apart[i] != 0 ? 0 : ratios[i];
    return ratios;
  }

 private:
  struct Block {
    Lanes left, top, right, bottom, area;
  };

  void set(Block& block, size_t lane, const Box<Real>& box) const {
    block.left[lane] = box.left;
    block.top[lane] = box.top;
    block.right[lane] = box.right;
    block.bottom[lane] = box.bottom;
    block.area[lane] = box.area(extra_);
  }

  Real extra_;
  size_t size_ = 0;
  Working<Block> blocks_;
};

/// Greedy non-maximum suppression, for boxes that are offered from best to worst.
template <class Real>
class Suppressor {
 public:
  /// While the threshold is above 1/2, each kept box multiplies it by `eta`, if that is below 1.
  Suppressor(Real threshold, Real extra, Real eta = 1) : kept_(extra), threshold_(threshold), eta_(eta) {}

  /// Keeps the box if its overlap with each kept one is within the threshold.
  bool keeps(const Box<Real>& box) {
    checkpoint(static_cast<int64_t>(kept_.block_count() + 1) * 4);
    for (size_t block = 0; block < kept_.block_count(); ++block) {
      size_t within = 0;
      for (const Real overlap : kept_.overlaps(box, block)) within += overlap <= threshold_ ? 1 : 0;
      if (within != BoxList<Real>::block_size) return false;
    }
    kept_.add(box);
    if (eta_ < 1 && threshold_ > Real(0.5)) threshold_ *= eta_;
    return true;
  }

 private:
  BoxList<Real> kept_;
  Real threshold_;
  Real eta_;
};

template <class Real>
struct Scored {
  Real score;
  int64_t index;

  /// Orders from best to worst, with ties going to the lower index.
  bool operator<(const Scored& other) const { return score != other.score ? score > other.score : index < other.index; }
};

/// Sorts the candidates and keeps the best `limit` of them, or all if that is negative.
template <class Real>
void keep_best(Working<Scored<Real>>& candidates, int64_t limit) {
  if (limit >= 0 && limit < std::ssize(candidates)) {
    std::nth_element(candidates.begin(), candidates.begin() + limit, candidates.end(), with_checkpoints());
    candidates.resize(limit);
  }
  std::sort(candidates.begin(), candidates.end(), with_checkpoints());
}

/// The best `limit` of `count` scores that lie `step` apart, among those above `threshold`.
template <class Real>
Working<Scored<Real>> best_scores(const Real* scores, int64_t count, int64_t step, Real threshold, int64_t limit) {
  Working<Scored<Real>> candidates;
  for_each_index(count, [&](int64_t i) {
    if (scores[i * step] > threshold) candidates.push_back({scores[i * step], i});
  });
  keep_best(candidates, limit);
  return candidates;
}

}  // namespace sampan::ir
