// Turning LoadOptions into a device and a choice of rules.
#pragma once

#include "devices/device.h"
#include "passes/rewriter.h"
#include "sampan/model.h"

namespace sampan {

/// Throws DeviceError for a device or precision that is not there, and InputError for a bad thread count.
std::unique_ptr<Device> open_device(const LoadOptions& options);

/// Throws InputError if a disabled name is no rule's.
ir::RuleFilter rule_filter(const LoadOptions& options);

}  // namespace sampan
