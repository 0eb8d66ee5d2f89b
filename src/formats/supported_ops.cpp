#include "formats/supported_ops.h"

#include <algorithm>

#include "formats/onnx/op_table.h"
#include "formats/paddle/op_table.h"

namespace sampan::formats {

std::map<std::string, std::vector<std::string>> supported_ops() {
  std::map<std::string, std::vector<std::string>> ops;
  for (const paddle::OpMapping& row : paddle::op_table()) {
    for (const std::string_view type : row.legacy_types) ops["legacy"].emplace_back(type);
    for (const std::string_view type : row.pir_types) ops["pir"].emplace_back(type);
  }
  for (const onnx::OpMapping& row : onnx::op_table()) ops["onnx"].emplace_back(row.type);
  for (auto& [format, types] : ops) std::ranges::sort(types);
  return ops;
}

}  // namespace sampan::formats
