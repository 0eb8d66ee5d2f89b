#include "ops/einsum.h"

#include <algorithm>

#include "ops/arange.h"
#include "ops/expand.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/scatter.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::ir {
namespace {

/// A label for each axis: a letter, or for the axes under an ellipsis a small number that counts from its end.
using Labels = std::string;

constexpr std::string_view ellipsis = "...";

struct LabelledTerm {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Labels shared(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

/// The labels of one part of the equation, whose ellipsis stands for `hidden` axes.
Labels parse(std::string_view part, size_t hidden) {
  Labels labels(part);
  const size_t dots = labels.find(ellipsis);
  if (dots != Labels::npos) labels.erase(dots, ellipsis.size());
  require(std::ranges::all_of(labels, is_letter), quote(part), " must consist of letters and at most one ellipsis");
  for (size_t i = 1; dots != Labels::npos && i <= hidden; ++i) labels.insert(dots, 1, static_cast<char>(i));
  return labels;
}

Value arranged(const LabelledTerm& term, const Labels& wanted) {
  Axes order;
  for (const char label : wanted) order.push_back(static_cast<int>(term.labels.find(label)));
  return is_identity(order) ? term.value : transpose(term.value, std::move(order));
}

/// Takes the diagonal of each pair of axes that have one label.
LabelledTerm without_repeats(LabelledTerm term) {
  for (auto axis = static_cast<int>(term.labels.size()) - 1; axis > 0; --axis) {
    const auto twin = static_cast<int>(term.labels.find(term.labels[axis]));
    if (twin == axis) continue;
    const Value x = term.value;
    require(!differ(x.dim(twin), x.dim(axis)), "axes ", twin, " and ", axis, " of ", x.shape(), " have one label");
    const Value positions = expand(positions_along(x, twin), shape_of(slice(x, axis, 0, 1)));
    term.value = squeeze(gather_elements(x, positions, axis), {axis});
    term.labels.erase(axis, 1);
  }
  return term;
}

/// Sums over the axes that are not among `needed`.
LabelledTerm summed(const LabelledTerm& term, const Labels& needed) {
  Axes axes;
  for (const char label : without(term.labels, needed)) axes.push_back(static_cast<int>(term.labels.find(label)));
  return {reduce(Reduction::sum, term.value, axes, ReducedAxes::dropped), shared(term.labels, needed)};
}

/// The operand as matrices [batch..., own axes, contracted axes], after broadcasting the contracted axes to `depths`.
Value as_matrices(Value x, size_t batch, size_t contracted, Value depths) {
  const size_t split = x.rank() - contracted;
  const Dims sizes(x.shape().begin() + static_cast<std::ptrdiff_t>(split), x.shape().end());
  if (sizes != list_entries(depths.type(), "the contracted sizes")) x = expand(x, depths);
  return reshape_by(x, [&](const Dims& d) {
    Dims merged(d.begin(), d.begin() + static_cast<std::ptrdiff_t>(batch));
    merged.push_back(product(std::span(d).first(split).subspan(batch)));
    merged.push_back(product(std::span(d).subspan(split)));
    return merged;
  });
}

LabelledTerm contract(LabelledTerm left, LabelledTerm right, const Labels& needed) {
  left = summed(left, needed + right.labels);
  right = summed(right, needed + left.labels);
  const Labels batch = shared(shared(left.labels, right.labels), needed);
  const Labels contracted = without(left.labels, needed);
  const Labels rows = without(left.labels, right.labels);
  const Labels columns = without(right.labels, left.labels);
  const Value x = arranged(left, batch + rows + contracted);
  const Value y = arranged(right, batch + columns + contracted);

  Measure measure(x.graph());
  const Dims x_dims = measure(x);
  const Dims y_dims = measure(y);
  const auto part = [](const Dims& dims, size_t begin, size_t count) {
    const auto sizes = std::span(dims).subspan(begin, count);
    return Dims(sizes.begin(), sizes.end());
  };
  const Value depths = measure.list(broadcast(part(x_dims, x.rank() - contracted.size(), contracted.size()),
                                              part(y_dims, y.rank() - contracted.size(), contracted.size())));
  const Value matrices = matmul(as_matrices(x, batch.size(), contracted.size(), depths),
                                as_matrices(y, batch.size(), contracted.size(), depths), {.transpose_y = true});
  Dims shape = part(measure(matrices), 0, batch.size());
  std::ranges::copy(part(x_dims, batch.size(), rows.size()), std::back_inserter(shape));
  std::ranges::copy(part(y_dims, batch.size(), columns.size()), std::back_inserter(shape));
  return {reshape(matrices, measure.list(std::move(shape))), batch + rows + columns};
}

/// The axes under the ellipsis, then the letters that occur once, in alphabetical order.
Labels implicit_result(const Labels& all, size_t hidden) {
  Labels once = all;
  std::erase_if(once, [&](char label) { return !is_letter(label) || std::ranges::count(all, label) > 1; });
  std::ranges::sort(once);
  return parse(ellipsis, hidden) + once;
}

}  // namespace

Value einsum(std::string_view equation, const std::vector<Value>& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  std::string_view rest = std::string_view(compact).substr(0, arrow);
  require(std::ranges::count(rest, ',') + 1 == std::ssize(operands), "the equation ", quote(equation), " does not fit ",
          operands.size(), " operands");
  std::vector<LabelledTerm> terms;
  Labels all;
  size_t hidden = 0;
  for (const Value operand : operands) {
    const std::string_view part = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    const size_t spare = operand.rank() - std::min(parse(part, 0).size(), operand.rank());
    const Labels labels = parse(part, spare);
    require(labels.size() == operand.rank(), quote(part), " does not fit an operand of shape ", operand.shape());
    hidden = std::max(hidden, spare);
    all += labels;
    terms.push_back(without_repeats({operand, labels}));
  }
  const Labels result =
      arrow == std::string::npos ? implicit_result(all, hidden) : parse(compact.substr(arrow + 2), hidden);
  for (const char label : result) {
    require(has(all, label) && std::ranges::count(result, label) == 1, "each label of the result of ", quote(equation),
            " must occur there once, and in an operand");
  }
  LabelledTerm total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    total = contract(total, terms[i], needed);
  }
  return arranged(summed(total, result), result);
}

}  // namespace sampan::ir
