// Tensors in a device's own memory, on the example plug-in, which lies beside this program.
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "ops/matmul.h"
#include "ops/unary.h"
#include "support/differential.h"

namespace sampan::test {
namespace {

/// Gives a layer twice, its own input, and a result of the cpu.
Model layer_and_more(Draw& d, const std::string& device) {
  const ir::Value x = d.input({3, 4});
  const ir::Value y = relu(matmul(x, d.weight({4, 4})));
  for (const ir::Value output : {y, y, x, tanh(y)}) d.graph.add_output(text(d.graph.outputs().size()), output);
  return compile_model(d.graph.clone(), {.device = device});
}

Model identity_on_example() {
  Draw d(0);
  d.graph.add_output("y", d.input({3, 4}));
  return compile_model(std::move(d.graph), {.device = "example"});
}

TEST(PlacedTensors, PassFromModelToModelAndOutliveThem) {
  Draw d(0);
  std::optional<Model> model = layer_and_more(d, "example");
  const std::vector<Tensor> want = compile_model(d.graph.clone(), {.device = "reference"}).run(d.inputs);
  const MemoryPlace card = model->device_memory();
  ASSERT_NE(card, MemoryPlace());

  const std::vector<PlacedTensor> x = identity_on_example().run_placed({{d.inputs[0]}}, card);
  const std::vector<PlacedTensor> got = model->run_placed(x, card);
  model->run({d.data({3, 4})});  // must not reuse what it gave away
  model.reset();

  std::set<const std::byte*> addresses{x[0].tensor.bytes()};
  for (size_t i = 0; i < got.size(); ++i) {
    EXPECT_EQ(got[i].place, card);
    EXPECT_TRUE(addresses.insert(got[i].tensor.bytes()).second);
    EXPECT_EQ(difference(identity_on_example().run_placed({got[i]}, {})[0].tensor, want[i], 1e-6), "");
  }
}

TEST(PlacedTensors, AreNotCopiedWhenTheDeviceDoesEverything) {
  Draw d(0);
  d.graph.add_output("y", relu(d.input({3, 4})));
  const Model model = compile_model(std::move(d.graph), {.device = "example"});
  const std::vector<PlacedTensor> x = model.run_placed({{d.inputs[0]}}, model.device_memory());
  std::vector<ProfileEntry> profile;
  model.run_placed(x, model.device_memory(), {.profile = &profile});
  EXPECT_THAT(profile, testing::ElementsAre(testing::Field(&ProfileEntry::kernel, "example relu")));
}

TEST(PlacedTensors, OfAnotherDeviceAreRefused) {
  const MemoryPlace gpu{2, 0};
  for (const char* device : {"cpu", "example"}) {
    Draw d(0);
    const Model model = layer_and_more(d, device);
    EXPECT_THROW(model.run_placed({{d.inputs[0], gpu}}, {}), InputError);
    EXPECT_THROW(model.run_placed({{d.inputs[0]}}, gpu), InputError);
    EXPECT_EQ(model.run_placed({{d.inputs[0]}}, {}).size(), 4);
  }
}

}  // namespace
}  // namespace sampan::test
