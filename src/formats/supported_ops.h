#pragma once

#include <map>
#include <string>
#include <vector>

namespace sampan::formats {

/// The sorted op types that can be read, for the formats "legacy", "pir" and "onnx".
std::map<std::string, std::vector<std::string>> supported_ops();

}  // namespace sampan::formats
