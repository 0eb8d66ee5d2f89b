#include "formats/paddle/op_table.h"

#include <algorithm>
#include <functional>

#include "formats/op_rows.h"
#include "formats/split.h"

namespace sampan::formats::paddle {
namespace {

std::vector<Names> split_spellings(std::string_view text) {
  std::vector<Names> all;
  for (const std::string_view word : split(text, ' ')) all.push_back(split(word, '|'));
  return all;
}

template <const OpMappings& (*Table)()>
const OpMapping* find_in(Format format, std::string_view type) {
  static const RowIndex legacy(Table(), std::mem_fn(&OpMapping::legacy_types));
  static const RowIndex pir(Table(), std::mem_fn(&OpMapping::pir_types));
  if (format == Format::pir && type.ends_with('_')) type.remove_suffix(1);
  return (format == Format::pir ? pir : legacy).find(type);
}

}  // namespace

Results::Results(std::initializer_list<ir::Value> values) {
  for (const ir::Value value : values) slots.push_back({value});
}

OpMapping::OpMapping(std::string_view legacy, std::string_view pir, std::string_view signature, Lowering lower,
                     std::string_view renames)
    : legacy_types(split(legacy, ' ')),
      pir_types(split(pir, ' ')),
      inputs(split_spellings(signature.substr(0, signature.find("->")))),
      outputs(split(signature.substr(signature.find("->") + 2), ' ')),
      attributes(split_spellings(renames)),
      lower(std::move(lower)) {}

std::string OpMapping::legacy_type(Format format, std::string_view type) const {
  if (format == Format::legacy) return std::string(type);
  if (legacy_types.empty()) return {};
  if (type.ends_with('_')) type.remove_suffix(1);
  const auto position = static_cast<size_t>(std::ranges::find(pir_types, type) - pir_types.begin());
  return std::string(legacy_types[std::min(position, legacy_types.size() - 1)]);
}

const OpMappings& op_table() {
  static const OpMappings table = all_rows({
      activation_ops,   arithmetic_ops,  creation_ops, indexing_ops,  normalization_ops,
      product_ops,      reduction_ops,   shape_ops,    spatial_ops,   anchor_ops,
      sampling_ops,     selection_ops,   sequence_ops, gathering_ops, linear_algebra_ops,
      quantization_ops, rearranging_ops, signal_ops,   sorting_ops,
  });
  return table;
}

const OpMapping* find_mapping(Format format, std::string_view type) { return find_in<op_table>(format, type); }

const OpMappings& complex_op_table() {
  static const OpMappings table = complex_ops();
  return table;
}

const OpMapping* find_complex_mapping(Format format, std::string_view type) {
  return find_in<complex_op_table>(format, type);
}

}  // namespace sampan::formats::paddle
