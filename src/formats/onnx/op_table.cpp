#include "formats/onnx/op_table.h"

#include <algorithm>
#include <unordered_map>

#include "formats/split.h"

namespace sampan::formats::onnx {
namespace {

constexpr std::array families{
    activation_ops,    arithmetic_ops, attention_ops, control_flow_ops, creation_ops, detection_ops, indexing_ops,
    normalization_ops, product_ops,    recurrent_ops, reduction_ops,    resizing_ops, shape_ops,     spatial_ops,
};

}  // namespace

OpMapping::OpMapping(std::string_view type, std::string_view signature, Lowering lower)
    : type(type), inputs(split(signature.substr(0, signature.find(':')), ' ')), lower(std::move(lower)) {
  if (const size_t colon = signature.find(':'); colon != std::string_view::npos) {
    attributes = split(signature.substr(colon + 1), ' ');
  }
}

const OpMappings& op_table() {
  static const OpMappings table = [] {
    OpMappings all;
    for (const auto family : families) std::ranges::move(family(), std::back_inserter(all));
    return all;
  }();
  return table;
}

const OpMapping* find_mapping(std::string_view type) {
  static const auto index = [] {
    std::unordered_map<std::string_view, const OpMapping*> rows;
    for (const OpMapping& mapping : op_table()) {
      require<Error>(rows.emplace(mapping.type, &mapping).second, "the op table has two rows for ", mapping.type);
    }
    return rows;
  }();
  const auto found = index.find(type);
  return found == index.end() ? nullptr : found->second;
}

}  // namespace sampan::formats::onnx
