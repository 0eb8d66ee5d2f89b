// Finding devices, and tensors in a device's own memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "sampan/tensor.h"

namespace sampan {

struct DeviceInfo {
  std::string name;  ///< as `LoadOptions::device` takes it
  std::string description;
  std::string problem;  ///< why it cannot be used, and what to do; empty if it can
};

/// The built-in devices, the targets of every plug-in that is found, and Sampan's own plug-ins that are not installed.
std::vector<DeviceInfo> devices();

/// Plug-ins are looked for in the folders of SAMPAN_PLUGIN_PATH, then in those added here, then where pip puts them.
void add_plugin_folder(const std::filesystem::path& folder);

/// A kind of memory, in DLPack's numbers. The default is the host's.
struct MemoryPlace {
  std::int32_t type = 1;
  std::int32_t index = 0;
  bool operator==(const MemoryPlace&) const = default;
};

/// A tensor whose address is one of `place`. Only in the host's memory may its elements be read or cloned.
struct PlacedTensor {
  Tensor tensor;
  MemoryPlace place = {};
};

/// Where an op of a loaded model runs.
struct OpPlacement {
  std::string op;       ///< as `Model::op_types` lists it
  std::string op_type;  ///< as the model file calls the op
  std::string name;     ///< of the op's output in the model file
  std::string device;   ///< "reference" if no device has a kernel for it, so that it runs on plain, slow loops
  int piece = 0;        ///< ops that are compiled together share a number; the numbers rise in running order
  std::string reason;   ///< why it is not on the device that was asked for
};

}  // namespace sampan
