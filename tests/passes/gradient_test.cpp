#include "passes/gradient.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ops/array.h"
#include "ops/constants.h"

namespace sampan::ir {
namespace {

TEST(Gradient, APathThroughATensorArrayIsRefusedRatherThanZero) {
  Graph graph;
  const Value x = graph.add_input("x", {DType::float32, {3}});
  const Value index = scalar(graph, DType::int64, 0);
  graph.add_output("y", array_read(array_write(empty_array(graph), index, x), index, x.type()));
  const std::vector<size_t> chosen{0};
  EXPECT_THAT([&] { gradient_graph(graph, chosen); },
              testing::ThrowsMessage<UnsupportedError>(testing::HasSubstr("array_read has no gradient")));
}

}  // namespace
}  // namespace sampan::ir
