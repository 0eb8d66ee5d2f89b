// The families of rules, one file each.
#pragma once

#include "passes/rewriter.h"

namespace sampan::ir {

void add_folding_rules(Rules& rules);
void add_layout_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_norm_rules(Rules& rules);
void add_conv_rules(Rules& rules);
void add_conv_merging_rules(Rules& rules);
void add_matmul_rules(Rules& rules);

/// Only for a device that has Attention, RmsNorm and LogSoftmax. Gradients, precisions and other devices see their
/// parts.
const Rules& transformer_rules();

}  // namespace sampan::ir
