#include "base/run_limits.h"

#include "base/check.h"

namespace sampan {
namespace {

thread_local RunLimits* current_limits = nullptr;

}  // namespace

RunLimits::RunLimits(FunctionRef<void()> check_not_stopped, std::optional<std::size_t> memory_limit)
    : check_not_stopped_(check_not_stopped), memory_limit_(memory_limit), outer_(std::exchange(current_limits, this)) {}

RunLimits::~RunLimits() { current_limits = outer_; }

void RunLimits::set_planned(std::size_t bytes) {
  if (current_limits != nullptr) current_limits->planned_ = bytes;
}

void RunLimits::take(std::size_t bytes) {
  RunLimits* limits = current_limits;
  if (limits == nullptr) return;
  check_memory_limit(limits->planned_ + limits->working_ + bytes, limits->memory_limit_);
  limits->working_ += bytes;
}

void RunLimits::give_back(std::size_t bytes) {
  if (current_limits != nullptr) current_limits->working_ -= bytes;
}

void RunLimits::poll() {
  steps_until_poll = steps_between_polls;
  if (current_limits == nullptr) return;
  const FunctionRef<void()> check = current_limits->check_not_stopped_;
  // The caller's callback may load or run models, which are no part of this run.
  const auto never = [] {};
  const RunLimits unbounded(never, std::nullopt);
  check();
}

void check_memory_limit(std::size_t bytes, std::optional<std::size_t> limit) {
  require<DeviceError>(bytes <= limit.value_or(bytes), "these inputs need at least ", bytes,
                       " bytes of scratch memory, but memory_limit is ", limit.value_or(0));
}

}  // namespace sampan
