#include "devices/cpu/isa.h"

#include <gtest/gtest.h>

#include "sampan/model.h"
#include "support/differential.h"

namespace sampan::test {
namespace {

TEST(Isa, TheCapSelectsEachRunnableSet) {
  for (const cpu::Isa& runnable : cpu::runnable_isas()) {
    const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(runnable.name));
    EXPECT_EQ(isa(), runnable.name);
  }
}

TEST(Isa, AnUnknownCapIsRefused) {
  const ScopedVariable cap("SAMPAN_MAX_ISA", "mmx");
  EXPECT_THROW(isa(), DeviceError);
}

}  // namespace
}  // namespace sampan::test
