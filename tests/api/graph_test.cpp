#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sampan/sampan.h"

namespace sampan {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::int64_t unknown = TensorInfo::unknown_size;

Tensor floats(Shape shape, const std::vector<float>& values) { return Tensor::from(std::move(shape), values); }

std::vector<float> listed(const Tensor& tensor) {
  const auto values = tensor.values<float>();
  return {values.begin(), values.end()};
}

Tensor square() { return floats({2, 2}, {1, 2, 3, 4}); }

TEST(GraphApi, BuildsCompilesAndRuns) {
  Graph graph;
  const Variable x = graph.input("x", DType::float32, {unknown, 2});
  const Variable y = ops::relu(ops::subtract(ops::scale(ops::matmul(x, square()), 2), 15));
  EXPECT_THAT(y.shape(), ElementsAre(unknown, 2));
  graph.output(y, "y");
  const Model model = graph.compile();
  EXPECT_EQ(model.outputs()[0].name, "y");
  EXPECT_THAT(model.op_types(), ElementsAre("matmul", "add", "relu"));
  EXPECT_THAT(listed(model.run({square()})[0]), ElementsAre(0, 5, 15, 29));
}

TEST(GraphApi, ProductsComputeAtOnceOnTensors) {
  const Tensor m = square();
  const Tensor row = floats({2}, {10, 20});
  EXPECT_THAT(listed(ops::addmm(row, m, m, 2, -1)), ElementsAre(4, 0, 20, 24));
  EXPECT_THAT(listed(ops::matmul(m, m, true, false)), ElementsAre(10, 14, 14, 20));
  EXPECT_THAT(listed(ops::bmm(m.reshaped({2, 1, 2}), m.reshaped({2, 2, 1}))), ElementsAre(5, 25));
  EXPECT_THAT(ops::mul(m.reshaped({1, 2, 2}), m, 2, 1).shape(), ElementsAre(1, 2, 2));
  EXPECT_THAT(listed(ops::fc(m, m)), ElementsAre(7, 10, 15, 22));
  EXPECT_THAT(listed(ops::fc(m, m, row)), ElementsAre(17, 30, 25, 42));
  EXPECT_THAT(listed(ops::scale(row, floats({1}, {3}), 1, false)), ElementsAre(33, 63));
}

TEST(GraphApi, OtherOpsPassTheirSettingsOn) {
  const Tensor m = square();
  const Tensor picture = m.reshaped({1, 1, 2, 2});
  EXPECT_THAT(listed(ops::where(ops::greater(m, 2), m, 0.5)), ElementsAre(0.5, 0.5, 3, 4));
  EXPECT_THAT(listed(ops::leaky_relu(ops::negative(m), 0.5)), ElementsAre(-0.5, -1, -1.5, -2));
  EXPECT_THAT(listed(ops::hard_sigmoid(m, 0.5, -1)), ElementsAre(0, 0, 0.5, 1));
  EXPECT_THAT(listed(ops::clip(m, 2, 3)), ElementsAre(2, 2, 3, 3));
  EXPECT_NEAR(listed(ops::gelu(m, true))[0], 0.841192, 1e-5);
  EXPECT_NEAR(listed(ops::softmax(m, 0))[0], 0.119203, 1e-5);
  EXPECT_NEAR(listed(ops::layer_norm(m, ops::None(), floats({2}, {5, 6}), -1, 0.75))[0], 4.5, 1e-5);
  EXPECT_EQ(ops::cast(m, DType::bfloat16).dtype(), DType::bfloat16);
  EXPECT_THAT(listed(ops::reshape(ops::transpose(m, {1, 0}), {-1})), ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(ops::expand(m, {3, -1, 2}).shape(), ElementsAre(3, 2, 2));
  EXPECT_THAT(listed(ops::concat<Tensor>({m, ops::slice(m, {1}, {1}, {2})}, 1)), ElementsAre(1, 2, 2, 3, 4, 4));
  EXPECT_THAT(listed(ops::slice(m, {0}, {1}, {-3}, {-1})), ElementsAre(3, 4, 1, 2));
  EXPECT_THAT(listed(ops::sum(m, {0})), ElementsAre(4, 6));
  EXPECT_THAT(listed(ops::conv2d(picture, picture, {2, 2}, {1, 1})), ElementsAre(4, 6, 6, 4));
  EXPECT_THAT(listed(ops::max_pool2d(picture, {1, 2})), ElementsAre(2, 4));
  EXPECT_THAT(listed(ops::avg_pool2d(picture, {2, 2})), ElementsAre(2.5));
}

TEST(GraphApi, ChecksTypesBeforeShapesAndStaysUsable) {
  Graph graph;
  const Variable integers = graph.input("n", DType::int32, {3, 4});
  const Variable x = graph.input("x", DType::float32, {3, 4});
  const std::string before = graph.text();
  EXPECT_THROW(ops::addmm(integers, integers, integers), DTypeError);
  EXPECT_THAT([&] { ops::addmm(x, x, x); }, ThrowsMessage<OperandError>(HasSubstr("inner sizes differ")));
  EXPECT_THROW(graph.add_paddle_op("warp", {{"X", {x}}}), UnsupportedError);
  EXPECT_EQ(graph.text(), before);
  graph.output(ops::concat({x, x}));
  EXPECT_THAT(graph.compile().outputs()[0].shape, ElementsAre(6, 4));
}

TEST(GraphApi, AppliesOneRuleAndShowsTheResult) {
  Graph graph;
  const Variable x = graph.input("x", DType::float32, {2, 2});
  const Variable product = graph.add_paddle_op("matmul", {{"X", {x}}, {"Y", {x}}}, {{"alpha", 0.5}})[0];
  graph.output(ops::scale(product, 3), "y");
  EXPECT_EQ(graph.apply("matmul_v2_scale_fuse_pass"), 0);
  EXPECT_EQ(graph.apply("matmul_scale_fuse_pass"), 1);
  ASSERT_EQ(graph.nodes().size(), 1);
  EXPECT_EQ(graph.nodes()[0].attributes.at("alpha"), "1.5");
  EXPECT_EQ(graph.nodes()[0].origin_type, "matmul");
  EXPECT_THAT([&] { product.shape(); }, ThrowsMessage<OperandError>(HasSubstr("rewritten")));
  EXPECT_EQ(graph.outputs().at("y").dtype(), DType::float32);
}

TEST(GraphApi, VariablesFollowAMovedGraphAndEndWithIt) {
  Graph graph;
  const Variable x = graph.input("x", DType::float32, {2});
  {
    Graph moved = std::move(graph);
    moved.output(ops::relu(x));
    EXPECT_THAT(moved.op_types(), ElementsAre("relu"));
  }
  EXPECT_THAT([&] { ops::relu(x); }, ThrowsMessage<OperandError>(HasSubstr("no longer exists")));
  EXPECT_THROW(Variable().dtype(), OperandError);
}

TEST(GraphApi, GivesGradients) {
  Graph graph;
  const Variable x = graph.input("x", DType::float32, {unknown, 2});
  graph.output(ops::matmul(x, graph.input("w", DType::float32, {2, 2})));
  const Model model = graph.compile();
  const std::vector<Tensor> inputs{floats({1, 2}, {5, 6}), square()};
  const Tensor seed = floats({1, 2}, {1, -1});
  const auto all = model.vjp(inputs, {seed});
  EXPECT_THAT(listed(all.at("x")), ElementsAre(-1, -1));
  EXPECT_THAT(listed(all.at("w")), ElementsAre(5, -5, 6, -6));
  EXPECT_EQ(model.vjp(inputs, {seed}, std::vector<std::string>{"w"}).size(), 1);
  EXPECT_THROW(model.vjp(inputs, {square()}), InputError);
}

}  // namespace
}  // namespace sampan
