// Counts calls of malloc, which both operator new and tensors go through.
#include <atomic>
#include <cstdlib>

#include <gtest/gtest.h>

#include "runtime/model_impl.h"
#include "support/layers.h"

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {
std::atomic<long> allocation_count{0};
}

extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t bytes) noexcept {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  return __libc_malloc(bytes);
}

namespace sampan::test {
namespace {

TEST(Allocations, ARepeatedShapeNeedsNone) {
  Draw d(0);
  const ir::Value x = relu(conv(d, d.image({2, 3, 40, 40}), 16, 3));
  d.graph.add_output("y", less(conv(d, depthwise(d, x, 3), 16, 3), x));
  const Model model = compile_model(std::move(d.graph), {.threads = 2});
  const long at_start = allocation_count;
  std::vector<Tensor> outputs = model.run(d.inputs);
  const long after_binding = allocation_count;
  model.run_into(d.inputs, outputs);
  EXPECT_EQ(allocation_count, after_binding);
  EXPECT_GT(after_binding, at_start);
}

}  // namespace
}  // namespace sampan::test

#endif
