#pragma once

#include "devices/device.h"
#include "passes/rewriter.h"

namespace sampan::cpu {

std::unique_ptr<Device> make_device(int threads, ir::RuleFilter is_allowed);

/// The rules that fuse ops into the endings of this device's kernels.
const ir::Rules& lowering_rules();

std::string_view selected_isa_name();

}  // namespace sampan::cpu
