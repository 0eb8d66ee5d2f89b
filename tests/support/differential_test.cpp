#include "support/differential.h"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include "base/elements.h"
#include "support/guarded.h"

namespace sampan::test {
namespace {

/// An op that answers differently on each call, as a faulty kernel would.
struct Drifting {
  static constexpr std::string_view name = "drifting";
  std::shared_ptr<int> calls = std::make_shared<int>(0);

  static ir::Type infer(ir::Types operands) { return {operands[0].dtype, operands[0].shape}; }
  void reference(ir::Tensors, Tensor& out) const { store(std::vector<double>{++*calls == 2 ? 1.001 : 1}, out); }
};

TEST(Harness, CatchesAWrongAnswer) {
  const Case faulty = [](Draw& d) { return ir::emit(Drifting{}, {d.input({1})}); };
  const ScopedVariable one_draw("SAMPAN_TEST_DRAWS", "1");
  EXPECT_NONFATAL_FAILURE(differential(faulty, {.draws = 1, .kernel = "reference"}), "element 0");
}

TEST(Harness, TellsNanFromNumbersAndWantsExactIntegers) {
  EXPECT_NE(difference(Tensor::from<float>({1}, {NAN}), Tensor::from<float>({1}, {1}), 1), "");
  EXPECT_NE(difference(Tensor::from<int>({1}, {1000}), Tensor::from<int>({1}, {1001}), 0.1), "");
}

TEST(HarnessDeathTest, GuardPagesCatchAStrayWrite) {
  Tensor tensor = guarded_tensor(DType::uint8, {10});
  EXPECT_DEATH(*static_cast<volatile std::byte*>(tensor.bytes() + 10) = {}, "");
}

}  // namespace
}  // namespace sampan::test
