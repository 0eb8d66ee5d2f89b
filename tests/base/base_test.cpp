#include <cmath>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "base/os/machine.h"
#include "base/shape.h"
#include "base/text.h"

namespace sampan {
namespace {

TEST(Float16, EveryValueSurvivesARoundTrip) {
  for (unsigned bits = 0; bits <= 0xFFFF; ++bits) {
    Float16 half{};
    half.bits = static_cast<std::uint16_t>(bits);
    const auto wide = static_cast<float>(half);
    ASSERT_TRUE(std::isnan(wide) ? (bits & 0x7FFF) > 0x7C00 : Float16(wide).bits == bits) << bits;
  }
}

TEST(Float16, RoundsToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(static_cast<float>(Float16(2049)), 2048);
  EXPECT_EQ(static_cast<float>(Float16(2051)), 2052);
  EXPECT_EQ(static_cast<float>(Float16(65519)), 65504);
  EXPECT_EQ(static_cast<float>(Float16(65520)), INFINITY);
  EXPECT_EQ(static_cast<float>(BFloat16(257)), 256);
  EXPECT_EQ(static_cast<float>(BFloat16(259)), 260);
}

TEST(Tensor, RefusesBadShapesAndTypes) {
  EXPECT_THROW(Tensor(DType::float32, {-1}), OperandError);
  EXPECT_THROW(Tensor(DType::float32, {0, INT64_MAX, 4}), OperandError);
  EXPECT_THROW(Tensor::from<float>({3}, {1, 2}), OperandError);
  EXPECT_THROW(Tensor(DType::int32, {1}).values<float>(), DTypeError);
}

TEST(Quote, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(quote("a\xe2\x80\xa8"), "\"a\\xe2\\x80\\xa8\"");  // a line separator
  EXPECT_EQ(quote("权重"), "\"权重\"");
  EXPECT_EQ(quote("a\x1b[0m\xff"), "\"a\\x1b[0m\\xff\"");
}

TEST(Machine, TheTightestCgroupQuotaCounts) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / "sampan_cgroup";
  std::filesystem::create_directories(root / "pod/job");
  std::filesystem::create_directories(root / "cpu,cpuacct/old");
  std::filesystem::create_directories(root / "cpuset/old");
  std::ofstream(root / "pod/cpu.max") << "250000 100000\n";
  std::ofstream(root / "pod/job/cpu.max") << "max 100000\n";
  std::ofstream(root / "cpu,cpuacct/old/cpu.cfs_quota_us") << "50000\n";
  std::ofstream(root / "cpu,cpuacct/old/cpu.cfs_period_us") << "100000\n";
  const auto quota = [&](const char* listed) {
    std::istringstream groups(listed);
    return cgroup_cpu_quota(root, groups);
  };
  EXPECT_EQ(quota("0::/pod/job\n"), 3);
  EXPECT_EQ(quota("0::/\n"), std::nullopt);
  EXPECT_EQ(quota("4:cpu,cpuacct:/old\n0::/pod/job\n"), 1);
  EXPECT_EQ(quota("5:memory:/x\n4:cpuacct,cpu:/old/docker/abc\n"), 1);
  EXPECT_EQ(quota("3:cpuset:/old\n"), std::nullopt);
  std::filesystem::remove_all(root);
}

TEST(Machine, CpusThatShareACoreCountOnce) {
  const std::filesystem::path root = std::filesystem::path(testing::TempDir()) / "sampan_topology";
  const std::array siblings{"0,2", "1,3", "0,2", "1,3", "4-5", "4-5"};
  for (size_t cpu = 0; cpu < siblings.size(); ++cpu) {
    std::filesystem::create_directories(root / text("cpu", cpu, "/topology"));
    std::ofstream(root / text("cpu", cpu, "/topology/thread_siblings_list")) << siblings[cpu] << "\n";
  }
  EXPECT_EQ(core_count(root, std::array{0, 1, 2, 3, 4, 5}), 3);
  EXPECT_EQ(core_count(root, std::array{0, 2}), 1);
  EXPECT_EQ(core_count(root, std::array{2, 3, 8, 9}), 4);
  std::filesystem::remove_all(root);
}

TEST(Machine, DenormalsAreFlushedOnlyWhileThatIsAskedFor) {
  const volatile float tiny = 1e-30F;
  const auto is_flushed = [&] {
    const volatile float product = tiny * 1e-10F;
    return product == 0;
  };
  {
    DenormalMode outer;
    outer.set(true);
    EXPECT_TRUE(is_flushed());
    {
      DenormalMode inner;
      inner.set(false);
      EXPECT_FALSE(is_flushed());
    }
    EXPECT_TRUE(is_flushed());
  }
  EXPECT_FALSE(is_flushed());
}

}  // namespace
}  // namespace sampan
