// Opening the device that the options name, and saying where each op runs.
#pragma once

#include <memory>
#include <vector>

#include "runtime/executable.h"
#include "sampan/model.h"

namespace sampan {

/// Null for a built-in device. Throws DeviceError, saying what to do, for one that cannot be used.
std::unique_ptr<plugin::Accelerator> open_accelerator(const LoadOptions& options);

/// The options of the passes and of the built-in device. Beside an accelerator that is the cpu, in float32: lowering
/// the precision is then the accelerator's business.
LoadOptions host_options(LoadOptions options);

/// Throws UnsupportedError, listing the ops and the reasons, if the accelerator leaves any to the cpu.
void require_no_fallback(const ir::Graph& graph, const Executable& executable, const std::string& device);

}  // namespace sampan
