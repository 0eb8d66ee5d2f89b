#include "graph/size.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

namespace sampan::ir {
namespace {

TEST(Size, EqualPolynomialsCompareEqual) {
  const Size a = Size::symbol("a");
  const Size b = Size::symbol("b");
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a + 1 - a, 1);
  EXPECT_EQ(floor_div(a * b * 12, b * 4), a * 3);
  EXPECT_NE(a, b);
  EXPECT_FALSE(differ(a, b));
  EXPECT_EQ(to_string(a * b * 2 - 3), "2*a*b-3");
}

TEST(Size, StridedLayersStayOneDivision) {
  const Size h = Size::symbol("h");
  const auto halved = [](const Size& size) { return floor_div(size - 1, Size(2)) + 1; };
  EXPECT_EQ(halved(halved(halved(h))), ceil_div(h, Size(8)));
}

TEST(Size, OverflowIsAnError) { EXPECT_THROW(Size(INT64_MAX) * 2, OperandError); }

TEST(Size, HugeExpressionsCollapse) {
  Size size = Size::symbol();
  for (int i = 0; i < 200; ++i) size = broadcast(size + Size::symbol(), size + 1);
  EXPECT_LT(to_string(size).size(), 10000);
}

TEST(Size, SymbolsAndNumbersAgreeOnRandomFormulas) {
  std::mt19937 random(0);
  const std::vector<Size> symbols{Size::symbol(), Size::symbol(), Size::signed_symbol()};
  for (int round = 0; round < 3000; ++round) {
    const auto small = [&](int low, int high) { return Size(std::uniform_int_distribution(low, high)(random)); };
    const std::vector<Size> numbers{small(0, 40), small(0, 40), small(-20, 20)};
    std::vector<Size> formulas = symbols;
    std::vector<Size> values = numbers;
    for (int step = 0; step < 5; ++step) {
      const size_t i = random() % formulas.size();
      const size_t j = random() % formulas.size();
      const Size constant = small(1, 5) * (random() % 4 == 0 ? -1 : 1);
      const auto choice = random() % 6;
      for (std::vector<Size>* list : {&formulas, &values}) {
        const Size x = (*list)[i];
        const Size y = (*list)[j];
        list->push_back(std::array{x + y + constant, x - y, x * list->front() * constant, floor_div(x + 1, constant),
                                   min(x, y), max(x, y + constant)}[choice]);
      }
    }
    const Size found = formulas.back().substitute(
        [&](const Size& symbol) { return numbers.at(std::ranges::find(symbols, symbol) - symbols.begin()); });
    ASSERT_EQ(found.number(), values.back().number()) << to_string(formulas.back());
    ASSERT_TRUE(!formulas.back().is_non_negative() || found.number() >= 0);
  }
}

}  // namespace
}  // namespace sampan::ir
