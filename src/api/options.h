// Turning LoadOptions into a device, a precision and a choice of rules.
#pragma once

#include "devices/device.h"
#include "passes/rewriter.h"
#include "sampan/model.h"

namespace sampan {

/// Throws InputError for a bad one.
int thread_count(const LoadOptions& options);

/// The built-in device that `host_options` names.
std::unique_ptr<Device> open_device(const LoadOptions& options);

/// Moves ops to the precision that is asked for. Throws DeviceError for one that is not there.
void place_precision(ir::Graph& graph, const LoadOptions& options);

/// The part of that which follows the rules: rounding the factors of products to bfloat16.
void round_to_precision(ir::Graph& graph, const LoadOptions& options);

/// Throws InputError if a disabled name is no rule's.
ir::RuleFilter rule_filter(const LoadOptions& options);

}  // namespace sampan
