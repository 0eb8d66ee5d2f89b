// Constants that hold one number for each channel of another value.
#pragma once

#include "graph/graph.h"

namespace sampan::ir {

/// If `constant` broadcasts against `x` without enlarging it, varies along `axis` at most, and is finite: its numbers
/// as a vector with an entry for each position along that axis. Otherwise none.
Value per_channel(Value constant, Value x, int axis);

}  // namespace sampan::ir
