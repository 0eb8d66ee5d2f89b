// Turning LoadOptions into a thread count, a precision, a choice of rules and a device.
#pragma once

#include "devices/device.h"

namespace sampan {

/// Throws InputError or DeviceError for an option that is wrong whatever the model.
Settings parse_settings(LoadOptions options);

/// For this graph, before any pass. Throws, saying what to do, for a device or a precision that cannot be used.
std::unique_ptr<Device> open_device(const Settings& settings, const ir::Graph& graph);

}  // namespace sampan
