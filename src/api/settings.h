// Turning LoadOptions into a thread count, a precision and a choice of rules.
#pragma once

#include "devices/precision.h"
#include "passes/rewriter.h"
#include "sampan/model.h"

namespace sampan {

/// Options that have been checked and parsed.
struct Settings {
  /// Throws InputError or DeviceError for one that is wrong whatever the model.
  explicit Settings(LoadOptions given);

  LoadOptions options;
  int threads;
  Precision precision;
  ir::RuleFilter is_allowed;
};

/// Moves ops to the precision that is asked for. Throws DeviceError for one that is not there.
void place_precision(ir::Graph& graph, const Settings& settings);

/// The part of that which follows the rules: rounding the factors of products to bfloat16.
void round_to_precision(ir::Graph& graph, const Settings& settings);

}  // namespace sampan
