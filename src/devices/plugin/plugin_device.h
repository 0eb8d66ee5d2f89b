#pragma once

#include "devices/device.h"

namespace sampan::plugin {

/// The device that a plug-in provides under the name in the options, such as "openvino:NPU". It lowers the precision
/// itself, and its host runs whatever it declines. Throws DeviceError, saying what to do, if it is unusable.
std::unique_ptr<Device> make_device(const Settings& settings, FunctionRef<std::unique_ptr<Device>(Settings)> make_host);

}  // namespace sampan::plugin
