// The one table that maps Paddle's ops, in both formats, onto the IR. Its rows are in ops/, a family to a file.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/paddle/program.h"
#include "graph/graph.h"

namespace sampan::formats::paddle {

class Call;

/// The values of an op's output slots, in the order of its signature. Trailing slots may be left out.
struct Results {
  Results(ir::Value only) : slots{{only}} {}
  /// One slot that holds a list.
  Results(std::vector<ir::Value> list) : slots{std::move(list)} {}
  /// One value for each slot.
  Results(std::initializer_list<ir::Value> values);

  std::vector<std::vector<ir::Value>> slots;
  bool is_complex = false;  ///< the one result has a last axis for its real and imaginary parts
};

/// Adds the nodes for one op.
using Lowering = std::function<Results(const Call&)>;

/// The spellings of one thing, in order of precedence. Lowerings use the first.
using Names = std::vector<std::string_view>;

/// A row of the table:
///
///   {"reshape2", "reshape", "X shape|ShapeTensor|Shape -> Out XShape", lower_reshape}
///   {"matmul_v2", "matmul", "X Y -> Out", lower_matmul, "trans_x|transpose_x trans_y|transpose_y"}
///
/// First come the legacy types and the PIR types, each separated by spaces; PIR's in-place variants need no mention.
/// The signature has the legacy slot names in PIR's order, with inputs that PIR lacks at the end. An attribute that
/// may be a tensor is listed among the inputs under its own name, followed by the legacy slots that override it. An op
/// with any other input connected is refused. Last come the attributes that have several spellings.
struct OpMapping {
  OpMapping(std::string_view legacy, std::string_view pir, std::string_view signature, Lowering lower,
            std::string_view renames = {});

  /// The legacy name of one of the row's types; PIR types correspond by position. Empty if there is none.
  std::string legacy_type(Format format, std::string_view type) const;

  std::vector<std::string_view> legacy_types;
  std::vector<std::string_view> pir_types;
  std::vector<Names> inputs;
  std::vector<std::string_view> outputs;
  std::vector<Names> attributes;
  Lowering lower;
};

using OpMappings = std::vector<OpMapping>;

const OpMappings& op_table();

/// Null for an op that is not supported.
const OpMapping* find_mapping(Format format, std::string_view type);

/// The same for ops whose operands are all complex. They are in a table of their own.
const OpMappings& complex_op_table();
const OpMapping* find_complex_mapping(Format format, std::string_view type);
/// Whether an op needs no such row, since it does the same to the real parts and to the imaginary ones.
bool treats_parts_alike(std::string_view type);

OpMappings activation_ops();
OpMappings anchor_ops();
OpMappings arithmetic_ops();
OpMappings complex_ops();
OpMappings creation_ops();
OpMappings gathering_ops();
OpMappings indexing_ops();
OpMappings linear_algebra_ops();
OpMappings normalization_ops();
OpMappings product_ops();
OpMappings quantization_ops();
OpMappings rearranging_ops();
OpMappings reduction_ops();
OpMappings sampling_ops();
OpMappings selection_ops();
OpMappings sequence_ops();
OpMappings shape_ops();
OpMappings signal_ops();
OpMappings sorting_ops();
OpMappings spatial_ops();

}  // namespace sampan::formats::paddle
