#pragma once

#include "devices/cpu/denormals.h"
#include "devices/device.h"

namespace sampan::cpu {

/// Uses the kernels of `selected_isa()`.
std::unique_ptr<Device> make_device(Settings settings, Denormals denormals = Denormals::flushed_in_products);

/// The names that `is_allowed` is asked about: the lowering rules, and choices such as running depth first.
std::vector<std::string_view> switch_names();

}  // namespace sampan::cpu
