// Whole networks on maps large enough to be run in bands.
#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "ops/concat.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "support/differential.h"
#include "support/layers.h"

namespace sampan::test {
namespace {

using namespace ir;

Value enlarged(Draw& d, Value x, int64_t factor) {
  Measure measure(d.graph);
  const Dims dims = measure(x);
  const Resize op = d.coin() ? Resize{Interpolation::nearest_below, Mapping::from_origin}
                             : Resize{Interpolation::linear, Mapping::half_pixel};
  return emit(op, {x, measure.list({dims[2] * factor, dims[3] * factor})});
}

Value any_block(Draw& d, Value x) {
  const int64_t channels = channels_of(x);
  switch (d.between(0, 12)) {
    case 0: return hard_swish(conv(d, x, d.between(6, 20)));
    case 1: return relu(depthwise(d, x, d.one_of({3, 5}), d.one_of({1, 1, 2})));
    case 2: return x + conv(d, gelu(depthwise(d, conv(d, x, 16), 3)), channels);
    case 3: return conv(d, x, d.between(6, 12), d.one_of({1, 3, 4}), d.between(1, 2));
    case 4: return emit(Pool{Pooling::max, {3, 3}, {{{d.between(1, 2), 1, 1, 1}, {1, 1, 1, 1}}}}, {x});
    case 5: return x * sigmoid(conv(d, mean(x, {2, 3}), channels));
    case 6: return concat({relu(x), depthwise(d, x, 3), conv(d, x, 4)}, 1);
    case 7: return enlarged(d, conv(d, x, 8, 1, 2), 2);
    case 8:
      return emit(ConvTranspose{{{{2}, {2}}}, 1, {0, 0}}, {conv(d, x, 8, 3, 2), d.weight({8, 6, d.between(2, 3), 2})});
    case 9: return slice(relu(x), static_cast<int>(d.between(1, 3)), 1, Slice::beyond);
    case 10: return relu(conv(d, conv(d, x, 16), 17, 3));
    case 11: {
      const Value wide = relu(conv(d, x, 24));
      d.graph.add_output(text("side", d.graph.outputs().size()), -conv(d, wide, 5, 1, d.between(1, 3)));
      return depthwise(d, wide, 3, 2);
    }
    default: d.graph.add_output(text("inner", d.graph.outputs().size()), x); return tanh(x);
  }
}

TEST(CpuDepthFirst, RandomNetworks) {
  differential(
      [](Draw& d) {
        Value x = conv(d, d.image({d.between(1, 3), 3, d.between(30, 70), d.between(30, 70)}), 8, 3);
        for (int64_t blocks = d.between(2, 7); blocks > 0; --blocks) x = any_block(d, x);
        return x;
      },
      {.draws = 40, .kernel = "(banded)"});
}

TEST(CpuDepthFirst, MapsBetweenKernelsNeedNoMemoryOfTheirOwn) {
  Draw d(0);
  const Value wide = conv(d, d.image({1, 3, 512, 256}), 32, 3);
  d.graph.add_output("y", conv(d, depthwise(d, wide, 3), 1));
  const size_t one_map = size_t{32} * 512 * 256 * sizeof(float);
  EXPECT_NO_THROW(compile_model(d.graph.clone(), {.threads = 2, .memory_limit = one_map / 8}).run(d.inputs));
  EXPECT_THROW(compile_model(d.graph.clone(), {.disable = {"depth_first"}, .memory_limit = one_map}).run(d.inputs),
               DeviceError);
}

}  // namespace
}  // namespace sampan::test
