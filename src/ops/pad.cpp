#include "ops/pad.h"

#include <algorithm>
#include <cstring>

#include "base/elements.h"
#include "ops/constants.h"

namespace sampan::ir {
namespace {

int64_t wrapped(int64_t position, int64_t period) { return position - floor_div(position, period) * period; }

int64_t source_beyond(Border border, int64_t position, int64_t length) {
  switch (border) {
    case Border::edge: return std::clamp<int64_t>(position, 0, length - 1);
    case Border::wrap: return wrapped(position, length);
    default: return length - 1 - std::abs(wrapped(position, std::max<int64_t>(2 * (length - 1), 1)) - (length - 1));
  }
}

}  // namespace

Working<int64_t> Pad::sources(int64_t length, int64_t before, int64_t after) const {
  const int64_t first = -std::min<int64_t>(before, 0);
  const int64_t kept = length - first + std::min<int64_t>(after, 0);
  Working<int64_t> all = filled<int64_t>(length + before + after);
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    checkpoint();
    const int64_t position = i - std::max<int64_t>(before, 0);
    if (position >= 0 && position < kept) {
      all[i] = first + position;
    } else {
      all[i] = border == Border::constant ? -1 : first + source_beyond(border, position, kept);
    }
  }
  return all;
}

Attributes Pad::attributes() const {
  constexpr std::array borders{"constant", "reflect", "edge", "wrap"};
  return {{"border", borders.at(static_cast<size_t>(border))}};
}

Type Pad::infer(Types operands) const {
  const Type& x = operands[0];
  const Dims before = list_entries(operands[1], "the padding");
  const Dims after = list_entries(operands[2], "the padding");
  require(before.size() == x.rank() && after.size() == x.rank(), "the padding ", before, " and ", after,
          " does not fit the axes of ", x.shape);
  require_same_dtype(x, operands[3]);
  require(operands[3].rank() == 0, "the padding's value must be one number, not ", operands[3]);
  Type type(x.dtype, x.shape);
  for (size_t a = 0; a < x.rank(); ++a) {
    require(!is_negative(before[a] + max_elements) && !is_negative(after[a] + max_elements), "the padding ", before,
            " and ", after, " cuts off more than any axis has");
    const Size kept = x.shape[a] + min(before[a], 0) + min(after[a], 0);
    type.shape[a] = x.shape[a] + before[a] + after[a];
    require(!is_negative(border == Border::constant ? type.shape[a] : kept), "the padding ", before, " and ", after,
            " cuts off more than there is of ", x.shape);
    require(border == Border::constant || kept != 0 || !differ(type.shape[a], 0), "axis ", a, " of ", x.shape,
            " has no elements to pad with");
  }
  return type;
}

void Pad::reference(Tensors operands, Tensor& out) const {
  const Tensor& x = operands[0];
  const size_t size = size_of(x.dtype());
  if (x.rank() == 0) {
    std::memcpy(out.bytes(), x.bytes(), size);
    return;
  }
  const Shape before = elements<int64_t>(operands[1]);
  const Shape after = elements<int64_t>(operands[2]);
  std::vector<Working<int64_t>> from;
  for (size_t a = 0; a < x.rank(); ++a) from.push_back(sources(x.shape()[a], before[a], after[a]));
  const Strides strides = row_major_strides(x.shape());
  const Working<int64_t>& across = from.back();
  const std::span<const int64_t> rows = std::span(out.shape()).first(x.rank() - 1);
  Shape index(rows.size());
  std::byte* next = out.bytes();
  do {
    int64_t row = 0;
    for (size_t a = 0; a < index.size() && row >= 0; ++a)
      row = from[a][index[a]] < 0 ? -1 : row + from[a][index[a]] * strides[a];
    for (size_t i = 0; i < across.size();) {
      const bool is_constant = row < 0 || across[i] < 0;
      size_t run = 1;
      while (!is_constant && i + run < across.size() && across[i + run] == across[i + run - 1] + 1) ++run;
      next = copy_bytes(is_constant ? operands[3].bytes() : x.bytes() + (row + across[i]) * size, run * size, next);
      i += run;
    }
  } while (next_index(index, rows));
}

Value pad(Value x, Value before, Value after, Border border, Value value) {
  return emit(Pad{border}, {x, before, after, value ? value : scalar_like(x, 0)});
}

}  // namespace sampan::ir
