#include "ops/nms.h"

#include <cmath>

#include "base/elements.h"
#include "ops/boxes.h"
#include "ops/operands.h"
#include "ops/roi.h"

namespace sampan::ir {
namespace {

void check_shared_boxes(const Type& boxes, const Type& scores) {
  require_rank(scores, 3, "the scores");
  require_shape(boxes, {scores.dim(0), scores.dim(2), 4}, "the boxes");
}

template <class Real>
Box<Real> read_box(const Real* numbers, NonMaxSuppression::Form form) {
  const auto [a, b, c, d] = Box<Real>::at(numbers);
  Box<Real> box{a, b, c, d};
  if (form == NonMaxSuppression::Form::any_diagonal)
    box = {std::min(a, c), std::min(b, d), std::max(a, c), std::max(b, d)};
  if (form == NonMaxSuppression::Form::centre_size) box = {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  return box.area(0) > 0 ? box : Box<Real>::nowhere();
}

template <class Real>
Tensor select_indices(NonMaxSuppression::Form form, Tensors operands) {
  const Shape& shape = operands[1].shape();
  const Real* boxes = operands[0].values<Real>().data();
  const Real* scores = operands[1].values<Real>().data();
  const int64_t limit = elements<int64_t>(operands[2])[0];
  const auto number = [&](size_t i) { return static_cast<Real>(elements<double>(operands[i])[0]); };
  const Real overlap_threshold = number(3);
  const Real score_threshold = number(4);
  Working<int64_t> rows;
  for (int64_t list = 0; list * shape[2] < operands[1].size(); ++list) {
    const int64_t image = list / shape[1];
    Suppressor<Real> suppressor(overlap_threshold, 0);
    int64_t kept = 0;
    for (const Scored<Real>& candidate : best_scores(scores + list * shape[2], shape[2], 1, score_threshold, -1)) {
      if (kept >= limit) break;
      if (!suppressor.keeps(read_box(boxes + 4 * (image * shape[2] + candidate.index), form))) continue;
      rows.insert(rows.end(), {image, list % shape[1], candidate.index});
      ++kept;
    }
  }
  return make_tensor(DType::int64, {std::ssize(rows) / 3, 3}, rows);
}

/// The candidates of one image. Row i of class c has box `box_index(c, i)`.
template <class Real>
struct Candidates {
  const Real* boxes;
  const Real* scores;  ///< of this image
  int64_t first_box;
  int64_t rows;
  int64_t classes;
  bool has_class_boxes;

  int64_t box_index(int64_t c, int64_t row) const { return first_box + (has_class_boxes ? row * classes + c : row); }
  Box<Real> box(int64_t c, int64_t row) const { return Box<Real>::at(boxes + 4 * box_index(c, row)); }
  Working<Scored<Real>> best(int64_t c, Real threshold, int64_t limit) const {
    return has_class_boxes ? best_scores(scores + c, rows, classes, threshold, limit)
                           : best_scores(scores + c * rows, rows, 1, threshold, limit);
  }
};

/// Adds the survivors of a class to `found`, each under the index `class * rows + row`.
template <class Real>
void suppress(const MulticlassNms& op, const Candidates<Real>& all, int64_t c, Real threshold,
              Working<Scored<Real>>& found) {
  Suppressor<Real> suppressor(op.overlap_threshold, op.counts_pixels ? 1 : 0, op.eta);
  int64_t kept = 0;
  for (const auto& [score, row] : all.best(c, threshold, op.per_class)) {
    if (kept == op.per_image) break;
    if (!suppressor.keeps(all.box(c, row))) continue;
    found.push_back({score, c * all.rows + row});
    ++kept;
  }
}

/// The same for matrix NMS. A better box lowers a score less if it is itself covered by a still better one.
template <class Real>
void decay(const MulticlassNms& op, const Candidates<Real>& all, int64_t c, Real threshold,
           Working<Scored<Real>>& found) {
  constexpr size_t block_size = BoxList<Real>::block_size;
  const std::optional<float> gaussian = op.decay->gaussian;
  BoxList<Real> better(op.counts_pixels ? 1 : 0);
  Working<Real> covered;
  for (const auto& [score, row] : all.best(c, threshold, op.per_class)) {
    const Box<Real> box = all.box(c, row);
    checkpoint(std::ssize(covered));
    Real largest = 0;
    Real least = gaussian ? 0 : 1;  // of the exponent, or of the factor itself
    for (size_t first = 0; first < covered.size(); first += block_size) {
      const auto overlaps = better.overlaps(box, first / block_size);
      for (size_t i = 0; i < std::min(block_size, covered.size() - first); ++i) {
        const Real overlap = overlaps[i];
        const Real cover = covered[first + i];
        largest = std::max(largest, overlap);
        least =
            std::min(least, gaussian ? (cover * cover - overlap * overlap) * *gaussian : (1 - overlap) / (1 - cover));
      }
    }
    better.add(box);
    covered.push_back(largest);
    const Real lowered = score * (gaussian ? std::exp(least) : least);
    if (lowered > op.decay->threshold) found.push_back({lowered, c * all.rows + row});
  }
}

template <class Real>
Working<Scored<Real>> detect(const MulticlassNms& op, const Candidates<Real>& all) {
  Working<Scored<Real>> found;
  Real threshold = op.score_threshold;
  for (int64_t c = 0; c < all.classes && all.rows > 0; ++c) {
    if (c == op.background) continue;
    op.decay ? decay(op, all, c, threshold, found) : suppress(op, all, c, threshold, found);
    if (op.per_image <= 0 || std::ssize(found) < op.per_image) continue;
    // The image is full. A box only affects worse ones, so later classes need not look at what cannot get in.
    keep_best(found, op.per_image);
    if (found.back().score >= 0) threshold = std::max(threshold, found.back().score);
  }
  keep_best(found, op.per_image);
  if (!op.decay) {
    const int64_t group = all.has_class_boxes ? 1 : all.rows;
    std::ranges::stable_sort(found, with_checkpoints(),
                             [group](const Scored<Real>& item) { return item.index / group; });
  }
  return found;
}

template <class Real>
std::vector<Tensor> detect_all(const MulticlassNms& op, Tensors operands) {
  const Shape& shape = operands[1].shape();
  const Real* boxes = operands[0].values<Real>().data();
  const Real* scores = operands[1].values<Real>().data();
  Working<Real> table;
  Working<int64_t> indices;
  Working<int64_t> counts;
  const auto add_image = [&](const Candidates<Real>& all) {
    checkpoint();
    const Working<Scored<Real>> found = detect(op, all);
    for (const auto& [score, index] : found) {
      const int64_t c = index / all.rows;
      const Box<Real> box = all.box(c, index % all.rows);
      table.insert(table.end(), {static_cast<Real>(c), score, box.left, box.top, box.right, box.bottom});
      indices.push_back(all.box_index(c, index % all.rows));
    }
    counts.push_back(std::ssize(found));
  };
  if (shape.size() == 2) {
    for (const Range rows : image_rows(operands[2], shape[0]))
      add_image({boxes, scores + rows.begin * shape[1], rows.begin * shape[1], rows.size(), shape[1], true});
  } else {
    counts.reserve(shape[0]);
    for (int64_t n = 0; n < shape[0]; ++n)
      add_image({boxes, scores + n * shape[1] * shape[2], n * shape[2], shape[2], shape[1], false});
  }
  return {
      table.empty() && op.marks_nothing ? Tensor::from<Real>({1, 1}, {-1}) : tensor_of({std::ssize(indices), 6}, table),
      make_tensor(DType::int32, {std::ssize(indices), 1}, indices),
      make_tensor(DType::int32, {std::ssize(counts)}, counts)};
}

}  // namespace

Attributes NonMaxSuppression::attributes() const {
  constexpr std::array forms{"corners", "any_diagonal", "centre_size"};
  return {{"form", forms[static_cast<size_t>(form)]}};
}

Type NonMaxSuppression::infer(Types operands) const {
  require_real(operands[0]);
  require_same_dtype(operands[0], operands[1]);
  check_shared_boxes(operands[0], operands[1]);
  for (size_t i = 2; i < 5; ++i)
    require(!differ(operands[i].count(), 1), "a limit must be one number, but has shape ", operands[i].shape);
  return {DType::int64, {Size::symbol(), 3}};
}

std::vector<Tensor> NonMaxSuppression::compute(Tensors operands) const {
  return {with_real_type(operands[0], [&]<class Real>(Real) { return select_indices<Real>(form, operands); })};
}

Attributes MulticlassNms::attributes() const {
  Attributes all{
      {"score_threshold", score_threshold}, {"per_class", per_class},         {"per_image", per_image},
      {"background", background},           {"counts_pixels", counts_pixels}, {"marks_nothing", marks_nothing}};
  if (!decay) all.insert(all.end(), {{"overlap_threshold", overlap_threshold}, {"eta", eta}});
  if (decay) all.emplace_back("decayed_threshold", decay->threshold);
  if (decay && decay->gaussian) all.emplace_back("gaussian", *decay->gaussian);
  return all;
}

std::vector<Type> MulticlassNms::infer(Types operands) const {
  const Type& boxes = operands[0];
  const Type& scores = operands[1];
  require_real(boxes);
  require_same_dtype(boxes, scores);
  const bool has_class_boxes = scores.rank() == 2 && operands.size() > 2;
  if (has_class_boxes) {
    require_shape(boxes, {scores.dim(0), scores.dim(1), 4}, "the boxes");
    require_integers(operands[2], {operands[2].count()}, "the counts of boxes");
  } else {
    check_shared_boxes(boxes, scores);
  }
  const Size count = Size::symbol();
  return {{boxes.dtype, marks_nothing ? Dims{Size::symbol(), Size::symbol()} : Dims{count, 6}},
          {DType::int32, {count, 1}},
          {DType::int32, {operands[has_class_boxes ? 2 : 1].dim(0)}}};
}

std::vector<Tensor> MulticlassNms::compute(Tensors operands) const {
  return with_real_type(operands[0], [&]<class Real>(Real) { return detect_all<Real>(*this, operands); });
}

}  // namespace sampan::ir
