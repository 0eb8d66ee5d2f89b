#pragma once

#include "devices/device.h"

namespace sampan {

/// The oracle: it calls each op's own reference function, one tensor for each value.
std::unique_ptr<Device> make_reference_device(const Settings& settings);

/// Runs one node on its reference function, for the options' profile too.
std::vector<Tensor> run_on_reference(const ir::Node& node, ir::Tensors operands, const RunOptions& options);

}  // namespace sampan
