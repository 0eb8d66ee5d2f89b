#include "runtime/memory_planner.h"

#include <gtest/gtest.h>

#include "support/draw.h"

namespace sampan::test {
namespace {

TEST(MemoryPlanner, ALineOfOpsNeedsTwoBuffers) {
  std::vector<Lifetime> buffers;
  for (size_t step = 0; step < 50; ++step) buffers.push_back({1024, step, step + 1});
  EXPECT_EQ(plan_memory(buffers).bytes, 2048);
}

TEST(MemoryPlanner, LiveBuffersNeverOverlap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Draw d(seed);
    std::vector<Lifetime> buffers(d.between(0, 60));
    for (Lifetime& buffer : buffers) {
      buffer.bytes = d.between(0, 5000);
      buffer.first = d.between(0, 30);
      buffer.last = buffer.first + d.between(0, 8);
    }
    const MemoryPlan plan = plan_memory(buffers);
    for (size_t i = 0; i < buffers.size(); ++i) {
      ASSERT_EQ(plan.offsets[i] % 64, 0);
      ASSERT_LE(plan.offsets[i] + buffers[i].bytes, plan.bytes);
      for (size_t j = 0; j < i; ++j) {
        const bool meet_in_time = buffers[i].first <= buffers[j].last && buffers[j].first <= buffers[i].last;
        const bool meet_in_memory = std::max(plan.offsets[i], plan.offsets[j]) <
                                    std::min(plan.offsets[i] + buffers[i].bytes, plan.offsets[j] + buffers[j].bytes);
        ASSERT_FALSE(meet_in_time && meet_in_memory) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace sampan::test
