// The precision "int8-dynamic".
#include <cmath>

#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/kernels/integer/kernels.h"
#include "ops/matmul.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

/// Rounding to bytes makes an error of about 1% of a typical sum, and the largest is a few times that sum.
Expectations rounded(const std::string& kernel, int draws = 10) {
  return {.draws = draws, .kernel = "int8-dynamic " + kernel, .precision = "int8-dynamic", .allowed_error = 0.04};
}

class CpuInt8Dynamic : public testing::Test {
 protected:
  void SetUp() override {
    if (cpu::runnable_isas().back().integers->dynamic_tiles().empty()) GTEST_SKIP() << "bytes are no faster here";
  }

  /// Calls `check(product)` on each instruction set that rounds. `product(x)` multiplies by the weights.
  template <class Check>
  static void with_products_by(const Tensor& weights, Check check) {
    Draw d(0);
    d.graph.add_output("y", matmul(d.input(d.data({1, weights.shape()[0]}), {0}), d.graph.constant(weights)));
    for (const cpu::Isa& isa : cpu::runnable_isas()) {
      if (isa.integers->dynamic_tiles().empty()) continue;
      SCOPED_TRACE(isa.name);
      const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(isa.name));
      const Model model = compile_model(d.graph.clone(), {.threads = 1, .precision = "int8-dynamic"});
      check([&](const Tensor& x) { return model.run({x})[0]; });
    }
  }
};

TEST_F(CpuInt8Dynamic, Products) {
  differential(
      [](Draw& d) {
        const int64_t depth = d.between(48, 300);
        const int64_t columns = 48 + d.near_tile_edge();
        const bool turns = d.coin();
        const Value w =
            d.weight(turns ? Shape{columns, depth} : Shape{depth, columns}, DType::float32, 1 / std::sqrt(depth));
        return any_epilogue(d, matmul(d.input({d.between(1, 3), d.near_tile_edge(), depth}), w, {false, turns}), -1);
      },
      rounded("matmul", 16));
}

TEST_F(CpuInt8Dynamic, Convolutions) {
  differential(
      [](Draw& d) {
        const int64_t groups = d.one_of({1, 1, 2});
        const Value x = d.input({d.between(1, 2), groups * d.between(48, 70), d.between(1, 9), d.between(1, 12)});
        const int64_t kernel = d.one_of({1, 1, 2, 3});
        return any_epilogue(d, conv(d, x, groups * d.between(48, 100), kernel, d.between(1, 2), groups), 1);
      },
      rounded("conv"));
}

TEST_F(CpuInt8Dynamic, ChainsStayBanded) {
  differential(
      [](Draw& d) {
        const Value x = depthwise(d, d.image({1, 64, d.between(20, 30), 40}), 3);
        return conv(d, gelu(conv(d, x, 128)), 64);
      },
      rounded("conv 1x1+bias+gelu (banded)", 2));
}

/// Whatever the sizes of the other rows and columns. Numbers of one sign and size are what saturates 16-bit sums.
TEST_F(CpuInt8Dynamic, EachSumIsWithinHalfAStepOfEachFactor) {
  constexpr int64_t rows = 14, depth = 100, columns = 75;
  Draw d(1);
  Tensor x = d.data({rows, depth});
  Tensor w = d.data({depth, columns});
  const auto a = [&](int64_t i, int64_t k) -> float& { return x.values<float>()[i * depth + k]; };
  const auto b = [&](int64_t k, int64_t j) -> float& { return w.values<float>()[k * columns + j]; };
  const auto varied = [](float number, int64_t i) {
    const std::array kinds{number, std::abs(number), 1.0F, -1.0F, 0.0F};
    return std::ldexp(kinds[i % kinds.size()], static_cast<int>(i % 7 - 3) * 15);
  };
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t i = 0; i < rows; ++i) a(i, k) = varied(a(i, k), i);
    for (int64_t j = 0; j < columns; ++j) b(k, j) = varied(b(k, j), j);
  }
  with_products_by(w, [&](auto product) {
    const Tensor y = product(x);
    for (int64_t at = 0; at < rows * columns; ++at) {
      const int64_t i = at / columns, j = at % columns;
      const double a_error = std::abs(varied(1, i)) / 254.0;  // half of a step that spans -1 to 1
      const double b_error = std::abs(varied(1, j)) / 63.0;   // four of them may have to fit 126 steps
      double sum = 0, bound = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += double{a(i, k)} * b(k, j);
        bound += std::abs(a(i, k)) * b_error + (std::abs(b(k, j)) + b_error) * a_error;
      }
      ASSERT_NEAR(y.values<float>()[at], sum, bound) << "row " << i << ", column " << j;
    }
  });
}

TEST_F(CpuInt8Dynamic, ARowDependsOnNoOtherAndStaysNotFinite) {
  constexpr int64_t rows = 31, depth = 77, columns = 70;
  Draw d(2);
  Tensor x = d.data({rows, depth});
  const std::array spoilers{NAN, -NAN, INFINITY, -INFINITY};
  for (int64_t i = 0; i < std::ssize(spoilers); ++i) x.values<float>()[i * depth + 25 * i] = spoilers[i];
  with_products_by(d.data({depth, columns}), [&](auto product) {
    Tensor all = product(x);
    for (int64_t i = 0; i < rows; ++i) {
      const Tensor row = Tensor::borrow(DType::float32, {1, columns}, &all.values<float>()[i * columns]);
      EXPECT_EQ(difference(product(Tensor::borrow(DType::float32, {1, depth}, &x.values<float>()[i * depth])), row, 0),
                "");
      for (const float y : row.values<float>()) ASSERT_EQ(std::isfinite(y), i >= std::ssize(spoilers)) << "row " << i;
    }
  });
}

TEST_F(CpuInt8Dynamic, SmallLayersAndComputedOperandsStayInFloat32) {
  differential([](Draw& d) { return matmul(matmul(d.input({20, 8}), d.weight({8, 100})), d.input({100, 100})); },
               {.draws = 1, .precision = "int8-dynamic"});
}

}  // namespace
}  // namespace sampan::test
