#include "ops/scatter.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/sizes.h"

namespace sampan::ir {
namespace {

void require_indices(const Type& indices) {
  require<DTypeError>(is_integer(indices.dtype), "the indices must be integers, not ", indices.dtype);
}

int64_t position(int64_t index, int64_t length) { return Gather{0}.position(index, length); }

void read(const Tensor& x, const Picks& picks, Tensor& out) {
  const size_t size = size_of(x.dtype());
  std::byte* next = out.bytes();
  for (const int64_t offset : picks.offsets) next = copy_bytes(x.bytes() + offset * size, picks.length * size, next);
}

void write(const Tensor& x, const Picks& picks, Update update, const Tensor& updates, Tensor& out) {
  if (update == Update::replace) {
    const size_t size = size_of(x.dtype());
    copy_bytes(x.bytes(), x.byte_size(), out.bytes());
    for (size_t i = 0; i < picks.offsets.size(); ++i) {
      copy_bytes(updates.bytes() + i * picks.length * size, picks.length * size, out.bytes() + picks.offsets[i] * size);
    }
    return;
  }
  with_number_type(x.dtype(), [&]<class Number>(Number) {
    Working<Number> values = working_copy<Number>(x);
    const Working<Number> news = working_copy<Number>(updates);
    auto next = news.begin();
    for (const int64_t offset : picks.offsets) {
      for_each_index(picks.length,
                     [&](int64_t i) { values[offset + i] = updated(update, values[offset + i], *next++); });
    }
    store(values, out);
  });
}

Type scattered_type(Types operands, const Type& gathered) {
  require_same_dtype(operands[0], operands[2]);
  require(std::ranges::equal(gathered.shape, operands[2].shape, std::not_fn(differ)), "indices ", operands[1].shape,
          " into ", operands[0].shape, " need updates of shape ", gathered.shape, ", not ", operands[2].shape);
  return {operands[0].dtype, operands[0].shape};
}

}  // namespace

Picks GatherNd::picks(const Shape& from, const Tensor& indices) const {
  const auto depth = static_cast<size_t>(indices.shape().back());
  const int64_t batches = element_count(std::span(from).first(batch_axes));
  const int64_t per_batch = element_count(std::span(indices.shape()).first(indices.rank() - 1).subspan(batch_axes));
  const Working<int64_t> coordinates = working_copy<int64_t>(indices);
  Picks picks{{}, element_count(std::span(from).subspan(batch_axes + depth))};
  picks.offsets.reserve(batches * per_batch);
  auto next = coordinates.begin();
  for (int64_t i = 0; i < batches * per_batch; ++i) {
    checkpoint();
    int64_t block = i / per_batch;
    for (size_t a = batch_axes; a < batch_axes + depth; ++a) block = block * from[a] + position(*next++, from[a]);
    picks.offsets.push_back(block * picks.length);
  }
  return picks;
}

Type GatherNd::infer(Types operands) const {
  const Type& x = operands[0];
  const Type& indices = operands[1];
  require_indices(indices);
  require(indices.rank() > batch_axes, "indices ", indices.shape, " have no axis for the coordinates");
  require<UnsupportedError>(indices.dim(-1).is_number(), "the last axis of indices ", indices.shape,
                            " must have a fixed size");
  const size_t consumed = batch_axes + static_cast<size_t>(indices.dim(-1).number());
  require(consumed <= x.rank(), "indices ", indices.shape, " have more coordinates than ", x.shape, " has axes");
  for (size_t a = 0; a < batch_axes; ++a) {
    require(!differ(x.shape[a], indices.shape[a]), "the batch axes of ", x.shape, " and indices ", indices.shape,
            " differ");
  }
  Type type(x.dtype, Dims(indices.shape.begin(), indices.shape.end() - 1));
  type.shape.insert(type.shape.end(), x.shape.begin() + static_cast<std::ptrdiff_t>(consumed), x.shape.end());
  return type;
}

void GatherNd::reference(Tensors operands, Tensor& out) const {
  read(operands[0], picks(operands[0].shape(), operands[1]), out);
}

Picks GatherElements::picks(const Shape& from, const Tensor& indices) const {
  Picks picks{working_copy<int64_t>(indices)};
  Strides strides = row_major_strides(from);
  const int64_t step = std::exchange(strides[axis], 0);
  for_each_run<2>(indices.shape(), {row_major_strides(indices.shape()), strides},
                  [&](auto at, auto steps, int64_t length) {
                    for (int64_t i = 0; i < length; ++i) {
                      int64_t& offset = picks.offsets[at[0] + i];
                      offset = at[1] + i * steps[1] + position(offset, from[axis]) * step;
                    }
                  });
  return picks;
}

Type GatherElements::infer(Types operands) const {
  const Type& x = operands[0];
  const Type& indices = operands[1];
  require_indices(indices);
  const auto along = static_cast<size_t>(normalize_axis(axis, x.rank()));
  require(indices.rank() == x.rank(), "indices ", indices.shape, " need the rank of ", x.shape);
  for (size_t a = 0; a < x.rank(); ++a) {
    require(a == along || !is_negative(x.shape[a] - indices.shape[a]), "indices ", indices.shape, " reach beyond ",
            x.shape, " on axis ", a);
  }
  return {x.dtype, indices.shape};
}

void GatherElements::reference(Tensors operands, Tensor& out) const {
  read(operands[0], picks(operands[0].shape(), operands[1]), out);
}

Value GatherElements::grad(const Backward& at) const {
  return scatter_elements(expand(scalar_like(at.x(), 0), shape_of(at.x())), at.x(1), at.dy(), axis, Update::add);
}

std::string_view to_string(Update update) {
  constexpr std::array names{"replace", "add", "multiply", "max", "min"};
  return names.at(static_cast<size_t>(update));
}

Type ScatterNd::infer(Types operands) const { return scattered_type(operands, GatherNd{}.infer(operands)); }

void ScatterNd::reference(Tensors operands, Tensor& out) const {
  write(operands[0], GatherNd{}.picks(out.shape(), operands[1]), update, operands[2], out);
}

Type ScatterElements::infer(Types operands) const {
  return scattered_type(operands, GatherElements{axis}.infer(operands));
}

void ScatterElements::reference(Tensors operands, Tensor& out) const {
  write(operands[0], GatherElements{axis}.picks(out.shape(), operands[1]), update, operands[2], out);
}

}  // namespace sampan::ir
