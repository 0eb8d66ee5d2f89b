#include "ops/matmul.h"

#include <gtest/gtest.h>

#include "base/elements.h"
#include "devices/cpu/isa.h"
#include "ops/concat.h"
#include "ops/reshape.h"
#include "ops/softmax.h"
#include "ops/transpose.h"
#include "support/differential.h"
#include "support/guarded.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

Shape matrices(Shape batch, int64_t rows, int64_t columns, bool transpose) {
  batch.insert(batch.end(), {transpose ? columns : rows, transpose ? rows : columns});
  return batch;
}

/// Any ranks, flags and broadcasting, with y stored or fed.
Value any_product(Draw& d, MatMul op, DType x_dtype, DType y_dtype) {
  const int64_t largest = d.one_of({3, 200, 200});
  const auto size = [&] { return d.between(0, 5) == 0 ? 1 : std::min(d.near_tile_edge(), largest); };
  const int64_t rows = size();
  const int64_t depth = size();
  const int64_t columns = size();
  const Shape batch = d.shape(d.between(0, 2), 3);
  const auto leading = [&] {
    Shape own(batch.begin() + d.between(0, std::ssize(batch)), batch.end());
    for (int64_t& length : own) length = d.between(0, 3) == 0 ? 1 : length;
    return own;
  };
  op.transpose_x = d.coin();
  op.transpose_y = d.coin();
  const Value x =
      d.input(d.between(0, 7) == 0 ? Shape{depth} : matrices(leading(), rows, depth, op.transpose_x), x_dtype);
  const Shape y = d.between(0, 7) == 0 ? Shape{depth} : matrices(leading(), depth, columns, op.transpose_y);
  return matmul(x, d.coin() ? d.weight(y, y_dtype) : d.input(y, y_dtype), op);
}

/// A lone sum may cancel to nearly nothing, so a neighbour of the size of its terms sets the scale of the tolerance.
Value with_scale(Value y) {
  if (y.type().count().number() >= 8) return y;
  return concat({reshape(y, Shape{-1}), reshape(scalar_like(y, 4), Shape{1})}, 0);
}

TEST(CpuMatMul, Float32) {
  differential(
      [](Draw& d) {
        return with_scale(any_product(d, {.alpha = d.one_of({1.0, -0.5})}, DType::float32, DType::float32));
      },
      {.draws = 200});
}

TEST(CpuMatMul, Float64) {
  differential(
      [](Draw& d) {
        return with_scale(any_product(d, {.alpha = d.one_of({1.0, 0.1})}, DType::float64, DType::float64));
      },
      {.draws = 100});
}

TEST(CpuMatMul, BFloat16) {
  differential(
      [](Draw& d) {
        return any_product(d, {.alpha = 0.5, .result = d.one_of({DType::bfloat16, DType::float32})}, DType::bfloat16,
                           DType::bfloat16);
      },
      {.draws = 80});
}

TEST(CpuMatMul, EightBitIntegersOverTheirWholeRange) {
  differential(
      [](Draw& d) {
        const DType result = d.one_of({DType::int8, DType::int32, DType::float32});
        const DType x = d.one_of({DType::int8, DType::uint8});
        return any_product(d, {.alpha = result == DType::int32 ? 1 : 0x1p-9, .result = result}, x,
                           d.one_of({DType::int8, DType::uint8}));
      },
      {.draws = 120});
}

TEST(CpuMatMul, Epilogues) {
  differential(
      [](Draw& d) {
        const int64_t depth = d.between(1, 300);
        const Shape y{depth, d.near_tile_edge()};
        const Value x = d.input({d.between(1, 3), d.near_tile_edge(), depth});
        return any_epilogue(d, matmul(x, d.coin() ? d.weight(y) : d.input(y), {.alpha = d.one_of({1.0, 0.3})}), -1);
      },
      {.draws = 80, .kernel = "matmul+bias+residual"});
}

TEST(CpuMatMul, Float64BiasAndResidual) {
  differential(
      [](Draw& d) {
        const int64_t rows = d.near_tile_edge();
        const int64_t columns = d.near_tile_edge();
        const Value y = matmul(d.input({rows, 9}, DType::float64), d.input({9, columns}, DType::float64));
        return y + d.weight({columns}, DType::float64) + d.input({rows, columns}, DType::float64);
      },
      {.kernel = "matmul+bias+residual"});
}

TEST(CpuMatMul, OperandsLargerThanTheCache) {
  differential(
      [](Draw& d) {
        const DType dtype = d.one_of({DType::float32, DType::float64});
        const MatMul op{.transpose_y = d.coin()};
        const int64_t depth = d.between(500, 1300);
        const Shape y = matrices({}, depth, d.between(100, 300), op.transpose_y);
        return matmul(d.input({d.one_of({1, 5, 31}), depth}, dtype), d.coin() ? d.weight(y, dtype) : d.input(y, dtype),
                      op);
      },
      {.draws = 12});
}

TEST(CpuMatMul, PairedBatchesOfDifferentShapes) {
  differential(
      [](Draw& d) {
        return matmul(d.input({2, 3, 5, 7}), transpose(d.input({2, 3, 7, 9}), {1, 0, 2, 3}),
                      {.batching = Batching::paired});
      },
      {.draws = 1});
}

TEST(CpuMatMul, AttentionOnStridedHeads) {
  differential([](Draw& d) {
    const int64_t heads = d.between(1, 4);
    const int64_t width = d.between(1, 20);
    const Value x = d.input(d.data({d.between(1, 3), d.near_tile_edge(), heads * width}), {0, 1});
    const auto split = [&] {
      const Value projected = matmul(x, d.weight({heads * width, heads * width}, DType::float32, 0.3));
      return transpose(reshape(projected, {0, 0, heads, width}, Zero::copies_size), {0, 2, 1, 3});
    };
    const Value queries = split();
    const Value weights = softmax(matmul(queries, swap_axes(split(), 2, 3)) * 0.25);
    return reshape(transpose(matmul(weights, split()), {0, 2, 1, 3}), {0, 0, -1}, Zero::copies_size);
  });
}

TEST(CpuMatMul, NothingToSumGivesZeros) {
  differential([](Draw& d) { return matmul(d.input({3, 0}), d.input({0, 4})) + d.weight({4}); },
               {.draws = 1, .kernel = "reference"});
}

/// Every row of the table, with every count of leftover rows, whether or not the cost model would pick it.
TEST(CpuMatMul, EveryFloat32Tile) {
  for (const cpu::Isa& isa : cpu::runnable_isas()) {
    for (const cpu::Tile& tile : std::span(isa.kernels->tiles, isa.kernels->tile_count)) {
      if (tile.operands != DType::float32) continue;
      for (int64_t rows = 1; rows <= int64_t{2} * tile.rows; ++rows) {
        Draw d(rows);
        const int64_t depth = d.between(1, 9);
        const int64_t columns = int64_t{9} * tile.columns - d.between(0, tile.columns - 1);
        const std::array operands{d.data({rows, depth}), d.data({depth, columns})};
        Tensor packed = guarded_tensor(DType::float32, {depth, round_up(columns, tile.columns)});
        tile.pack({operands[1].bytes(), columns, 1}, DType::float32, depth, columns, packed.bytes());
        Tensor out = guarded_tensor(DType::float32, {rows, columns});
        const cpu::Epilogue plain;
        tile.gemm({.rows = rows,
                   .columns = columns,
                   .depth = depth,
                   .a = operands[0].bytes(),
                   .a_step = depth,
                   .b = packed.bytes(),
                   .b_step = tile.columns,
                   .panel_step = depth * tile.columns,
                   .c = {out.bytes(), columns},
                   .epilogue = &plain});
        EXPECT_EQ(difference(out, Op(MatMul{}).evaluate(operands)[0], 1e-6), "")
            << isa.name << " " << tile.rows << "x" << tile.columns;
      }
    }
  }
}

}  // namespace
}  // namespace sampan::test
