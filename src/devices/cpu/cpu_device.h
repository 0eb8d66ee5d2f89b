#pragma once

#include "devices/cpu/denormals.h"
#include "devices/device.h"
#include "passes/rewriter.h"

namespace sampan::cpu {

/// Uses the kernels of `selected_isa()`. It packs weights on `threads`.
std::unique_ptr<Device> make_device(int threads, ir::RuleFilter is_allowed,
                                    Denormals denormals = Denormals::flushed_in_products);

/// The names that `is_allowed` is asked about: the lowering rules, and choices such as running depth first.
std::vector<std::string_view> switch_names();

}  // namespace sampan::cpu
