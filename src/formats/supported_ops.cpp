#include "formats/supported_ops.h"

#include <algorithm>

#include "formats/onnx/op_table.h"
#include "formats/paddle/importer.h"

namespace sampan::formats {

std::map<std::string, std::vector<std::string>> supported_ops() {
  std::map<std::string, std::vector<std::string>> ops;
  const auto add_paddle = [&](const paddle::OpMapping& row) {
    for (const std::string_view type : row.legacy_types) ops["legacy"].emplace_back(type);
    for (const std::string_view type : row.pir_types) ops["pir"].emplace_back(type);
  };
  for (const paddle::OpMapping& row : paddle::op_table()) add_paddle(row);
  for (const paddle::OpMapping& row : paddle::complex_op_table()) add_paddle(row);
  for (const auto& structural : paddle::Importer::structural_ops()) add_paddle(structural.mapping);
  for (const onnx::OpMapping& row : onnx::op_table()) ops["onnx"].emplace_back(row.type);
  for (auto& [format, types] : ops) {
    std::ranges::sort(types);
    types.erase(std::unique(types.begin(), types.end()), types.end());
  }
  return ops;
}

}  // namespace sampan::formats
