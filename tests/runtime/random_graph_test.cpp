// Random graphs, optimised and on the cpu device, against each op's reference function. SAMPAN_TEST_DRAWS multiplies
// their number, and SAMPAN_TEST_SEED gives the first seed.
#include "support/random_graph.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "base/elements.h"
#include "devices/cpu/isa.h"
#include "support/differential.h"

namespace sampan::test {
namespace {

double setting(const char* name, double otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stod(value) : otherwise;
}

/// Regrouping a sum may turn an infinity into NaN, so any two numbers that are not finite agree.
std::string disagreement(const Tensor& got, const Tensor& want, double allowed) {
  if (got.shape() != want.shape()) return text(got.shape(), " is not ", want.shape());
  const std::vector<double> a = elements<double>(got);
  const std::vector<double> b = elements<double>(want);
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::abs(a[i] - b[i]) <= allowed || (!std::isfinite(a[i]) && !std::isfinite(b[i]))) continue;
    return text("element ", i, " of ", want.shape(), " is ", a[i], ", not ", b[i], " within ", allowed);
  }
  return "";
}

void check_random_graph(unsigned seed) {
  const RandomGraph random(seed);
  const cpu::Isa& isa = cpu::runnable_isas()[seed % cpu::runnable_isas().size()];
  const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(isa.name));
  SCOPED_TRACE(text("seed ", seed, " on ", isa.name, "\n", random.draw.graph));
  const auto run = [&](int threads) {
    return compile_model(random.draw.graph.clone(), {.threads = threads}).run(random.draw.inputs);
  };
  std::vector<Tensor> serial;
  std::vector<Tensor> parallel;
  ASSERT_NO_THROW(serial = run(1));
  ASSERT_NO_THROW(parallel = run(3));
  for (size_t i = 0; i < random.outputs.size(); ++i) {
    ASSERT_EQ(disagreement(serial[i], random.outputs[i], 1e-4 * random.largest), "") << "output " << i;
    ASSERT_EQ(difference(parallel[i], serial[i], 0), "") << "output " << i << " on three threads";
  }
}

TEST(RandomGraphs, OptimisedAgreesWithTheReference) {
  const auto first = static_cast<unsigned>(setting("SAMPAN_TEST_SEED", 0));
  const auto count = static_cast<unsigned>(1000 * setting("SAMPAN_TEST_DRAWS", 1));
  for (unsigned seed = first; seed < first + count; ++seed) check_random_graph(seed);
}

TEST(RandomGraphs, SixteenThreadsThatShareOneGetTheSerialBits) {
  for (unsigned seed = 0; seed < 100 * setting("SAMPAN_TEST_DRAWS", 1); ++seed) {
    const RandomGraph random(seed);
    const std::vector<Tensor> serial = compile_model(random.draw.graph.clone(), {.threads = 1}).run(random.draw.inputs);
    const Model shared = compile_model(random.draw.graph.clone(), {.threads = 2});
    std::array<std::jthread, 16> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const std::vector<Tensor> got = shared.run(random.draw.inputs);
        for (size_t i = 0; i < got.size(); ++i) EXPECT_EQ(difference(got[i], serial[i], 0), "") << "seed " << seed;
      });
    }
  }
}

TEST(RandomGraphs, TheGeneratorMakesTheHardCases) {
  int empty = 0, not_finite = 0, shared = 0, inner_outputs = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const RandomGraph random(seed);
    for (const Tensor& output : random.outputs) {
      empty += output.size() == 0 ? 1 : 0;
      not_finite += std::ranges::all_of(output.values<float>(), [](float x) { return std::isfinite(x); }) ? 0 : 1;
    }
    for (const ir::Node& node : random.draw.graph.nodes()) {
      if (node.is_leaf()) continue;
      shared += node.result().readers().size() > 1 ? 1 : 0;
      inner_outputs += node.result().is_output() && !node.result().readers().empty() ? 1 : 0;
    }
  }
  EXPECT_GE(std::min({empty, not_finite, shared, inner_outputs}), 10);
}

}  // namespace
}  // namespace sampan::test
