#include "graph/graph.h"

#include <gmock/gmock.h>

#include "graph/insertion.h"
#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/expand.h"
#include "ops/slice.h"
#include "ops/unary.h"

namespace sampan::ir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(IrGraph, PrintsOneLineForEachNode) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::float32, {Size::symbol("n"), 3}});
  const Insertion insertion(graph, Origin{"scale", "out"});
  graph.add_output("y", clip(x * 2, 0, 6));
  EXPECT_EQ(to_string(graph),
            "%0: float32[n,3] = input(name=\"x\")\n"
            "%1: float32[n,3] = multiply(%0, float32[]{2})  # scale \"out\"\n"
            "%2: float32[n,3] = clip(%1, a=0, b=6)  # scale \"out\"\n"
            "output \"y\" = %2\n");
  EXPECT_EQ(to_string(graph.clone()), to_string(graph));
}

TEST(IrGraph, FoldsConstantsButNotIntoHugeOnes) {
  Graph graph;
  const Value three = scalar(graph, DType::float32, 1) + 2;
  EXPECT_EQ(scalar_value(three), 3);
  EXPECT_TRUE(expand(three, integers(graph, {100})).is_constant());
  EXPECT_FALSE(expand(three, integers(graph, {100000, 100000})).is_constant());
}

TEST(IrGraph, HasAtMostAMillionNodes) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::float32, {}});
  const Node& node = relu(x).node();
  while (graph.nodes().size() < 1 << 20) graph.copy(node, {x});
  EXPECT_THAT([&] { relu(x); }, ThrowsMessage<OperandError>(HasSubstr("more than 1048576 nodes")));
}

TEST(IrGraph, SlicesAnAxisThatIsLongerThanTheLargestInt32) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::uint8, {10'000'000'000}});
  EXPECT_EQ(slice(x, 0, 3'000'000'000, 3'000'000'005).dim(0), 5);
  EXPECT_EQ(slice(x, 0, -3'000'000'000, Slice::beyond).dim(0), 3'000'000'000);
  EXPECT_EQ(slice(x, 0, 0, INT64_MAX, 4'000'000'000).dim(0), 3);
}

TEST(IrGraph, AnInputThatIsAddedLateStillComesFirst) {
  Graph graph;
  const Value early = graph.add_input("early", {DType::float32, {2}});
  const Value y = relu(early);
  const Value late = graph.add_input("late", {DType::float32, {2}});
  std::vector<Value> order;
  for (const Node& node : graph.nodes()) order.push_back(node.result());
  EXPECT_TRUE(order == std::vector({early, late, y}));
}

TEST(IrGraph, RemovesWhatNoOutputNeeds) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::float32, {2}});
  const Value first = relu(x);
  const Value unused = first * first;
  graph.add_output("y", tanh(x));
  graph.remove_if_unused(unused.node());
  EXPECT_EQ(graph.nodes().size(), 2);
  EXPECT_EQ(x.readers().size(), 1);
}

TEST(IrGraph, AShapeErrorSaysWhatDoesNotFit) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::float32, {1, 48, 56, 56}});
  const Value w = graph.add_input("w", {DType::float32, {64, 32, 3, 3}});
  const auto convolve = [&] { emit(Conv{{{{}, {}}}}, {x, w}); };
  EXPECT_THAT(convolve, ThrowsMessage<OperandError>(HasSubstr(
                            "input [1,48,56,56] has 48 channels, but weight [64,32,3,3] with groups=1 takes 32")));
  EXPECT_EQ(graph.nodes().size(), 2);
}

}  // namespace
}  // namespace sampan::ir
