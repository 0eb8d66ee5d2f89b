// Counts and fails calls of malloc, which both operator new and tensors go through.
#include <atomic>
#include <cstdlib>

#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "support/differential.h"
#include "support/layers.h"

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {
std::atomic<long> allocation_count{0};
std::atomic<long> failing_allocation{-1};
}  // namespace

extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t bytes) noexcept {
  return allocation_count.fetch_add(1, std::memory_order_relaxed) == failing_allocation ? nullptr
                                                                                        : __libc_malloc(bytes);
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

TEST(Allocations, AnyOneThatFailsIsAnErrorAndLeavesTheModelUsable) {
  Draw d(0);
  const ir::Value x = relu(conv(d, d.image({1, 3, 48, 48}), 16, 3));
  d.graph.add_output("y", unary(ir::UnaryFunction::atan, conv(d, x, 1, 1, 8)));
  const Tensor want = compile_model(d.graph.clone(), {}).run(d.inputs)[0];
  long errors = 0;
  for (long nth = 0;; ++nth) {
    const Model model = compile_model(d.graph.clone(), {.threads = 2});
    std::vector<Tensor> got;
    failing_allocation = allocation_count + nth;
    try {
      got = model.run(d.inputs);
    } catch (const DeviceError&) {
      ++errors;
    }
    if (failing_allocation.exchange(-1) >= allocation_count) break;
    if (got.empty()) got = model.run(d.inputs);
    ASSERT_EQ(difference(got[0], want, 0), "") << "allocation " << nth;
  }
  EXPECT_GT(errors, 10);
}

}  // namespace
}  // namespace sampan::test

#endif
