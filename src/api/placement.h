// Opening the device that the options name, and saying where each op runs.
#pragma once

#include <memory>
#include <vector>

#include "api/settings.h"
#include "runtime/executable.h"

namespace sampan {

/// Null for a built-in device. Throws DeviceError, saying what to do, for one that cannot be used.
std::unique_ptr<plugin::Accelerator> open_accelerator(const Settings& settings);

/// The settings of the passes and of the built-in device. Beside an accelerator that is the cpu, in float32: lowering
/// the precision is then the accelerator's business.
Settings host_settings(Settings settings);

/// Throws UnsupportedError, listing the ops, if the device lacks a kernel for any.
void require_supported(const ir::Graph& graph, const Device& device, const std::string& device_name);

/// Throws UnsupportedError, listing the ops and the reasons, if the accelerator leaves any to the cpu.
void require_no_fallback(const ir::Graph& graph, const Executable& executable, const std::string& device);

}  // namespace sampan
