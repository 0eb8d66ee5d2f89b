// What a name of an ONNX graph can hold. The IR knows only tensors of its own dtypes, so the rest ends in the importer.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace sampan::formats::onnx {

/// An integer type of quantized values that is no dtype of ours. Its tensors are held in a wider one.
struct Levels {
  std::int64_t element_type;
  std::string_view name;
  DType held_as;
  std::int64_t low;
  std::int64_t high;
};

/// A list of tensors. Either its items are known, or they are equal parts of `whole`, of which the last may be shorter.
struct Sequence {
  std::vector<ir::Value> items = {};
  ir::Value whole = {};
  int axis = 0;
  ir::Value step = {};  ///< a size list with the length of a part; none: 1, and the axis is dropped
};

struct Held {
  ir::Value value = {};
  const Levels* levels = nullptr;                      ///< the type of `value`, if that is not its dtype
  std::shared_ptr<const Sequence> sequence = nullptr;  ///< in place of `value`
};

}  // namespace sampan::formats::onnx
