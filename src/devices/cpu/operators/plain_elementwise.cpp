// Elementwise ops that have no vector kernel: integers, truth values and rare functions. They go through the op's own
// scalar function a chunk at a time, on any strides and on all threads, and allocate nothing. Counters and conditions
// in loops are made of these.
#include <cstring>

#include "base/elements.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/sweep.h"
#include "devices/cpu/schedule/costs.h"
#include "ops/binary.h"
#include "ops/cast.h"
#include "ops/select.h"
#include "ops/unary.h"

namespace sampan::cpu {
namespace {

constexpr int64_t chunk_length = 128;

/// Adds a sweep over the operands, broadcast to the result, which takes the layout of the largest.
void add_broadcast_sweep(Binder& binder, double cycles_per_element, PlaneKernel kernel) {
  const Shape shape = to_shape(binder.result_type().shape);
  std::vector<View> in;
  size_t largest = 0;
  for (size_t i = 0; i < binder.node().operands().size(); ++i) {
    in.push_back(binder.operand(i).broadcast_to(shape));
    if (binder.operand_type(i).count().number() > binder.operand_type(largest).count().number()) largest = i;
  }
  add_sweep(binder, "scalar elementwise", in, binder.result(in[largest].order()), cycles_per_element,
            std::move(kernel));
}

const std::byte* element_at(const Matrix& matrix, int64_t row, int64_t column, size_t size) {
  return static_cast<const std::byte*>(matrix.data) +
         (row * matrix.row_step + column * matrix.column_step) * static_cast<int64_t>(size);
}

/// `function(x, y)` replaces the numbers in x, which are double or int64_t. Without a second operand, y is empty.
template <class Function>
void add_chunked(Binder& binder, Function function) {
  const ir::Node& node = binder.node();
  const DType from = node.operand(0).dtype();
  const DType to = node.result().dtype();
  with_number_type(from, [&]<class Number>(Number) {
    add_broadcast_sweep(binder, costs::per_converted_scalar, [&node, from, to, function](const Matrix* in, Plane out) {
      std::array<std::array<Number, chunk_length>, 2> chunks;
      for (int64_t row = 0; row < out.rows; ++row) {
        for (int64_t column = 0; column < out.columns; column += chunk_length) {
          std::array<std::span<Number>, 2> numbers{};
          for (size_t i = 0; i < node.operands().size(); ++i) {
            numbers[i] = std::span(chunks[i]).first(std::min(chunk_length, out.columns - column));
            load(from, element_at(in[i], row, column, size_of(from)), in[i].column_step, numbers[i]);
          }
          ir::blaming(node, [&] { function(numbers[0], numbers[1]); });
          store<Number>(numbers[0], to,
                        static_cast<std::byte*>(out.data) + (row * out.row_step + column) * size_of(to));
        }
      }
    });
  });
}

void bind_plain_unary(Binder& binder) {
  add_chunked(binder, [op = *binder.node().op().as<ir::Unary>(), dtype = binder.operand_type(0).dtype](auto x, auto) {
    op.transform(x, dtype);
  });
}

void bind_plain_binary(Binder& binder) {
  add_chunked(binder, [op = *binder.node().op().as<ir::Binary>()](auto x, auto y) { op.transform(x, y); });
}

void bind_plain_cast(Binder& binder) {
  add_chunked(binder, [](auto, auto) {});
}

template <size_t Size>
void select_elements(const Matrix* in, Plane out) {
  for (int64_t row = 0; row < out.rows; ++row) {
    std::byte* to = static_cast<std::byte*>(out.data) + row * out.row_step * Size;
    for (int64_t column = 0; column < out.columns; ++column) {
      const Matrix& side = in[*element_at(in[0], row, column, 1) != std::byte{0} ? 1 : 2];
      std::memcpy(to + column * Size, element_at(side, row, column, Size), Size);
    }
  }
}

void bind_select(Binder& binder) {
  const size_t size = size_of(binder.result_type().dtype);
  add_broadcast_sweep(binder, costs::per_scalar,
                      size == 1   ? select_elements<1>
                      : size == 2 ? select_elements<2>
                      : size == 4 ? select_elements<4>
                                  : select_elements<8>);
}

}  // namespace

std::vector<OperatorKind> plain_elementwise_operators() {
  return {{is_a<ir::Unary>, stateless<bind_plain_unary>},
          {is_a<ir::Binary>, stateless<bind_plain_binary>},
          {is_a<ir::Cast>, stateless<bind_plain_cast>},
          {is_a<ir::Select>, stateless<bind_select>}};
}

}  // namespace sampan::cpu
