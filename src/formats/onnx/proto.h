// What an ONNX file holds, as far as inference needs it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/file.h"
#include "sampan/tensor.h"

namespace sampan::formats::onnx {

using Entries = std::map<std::string, std::string>;

/// A tensor as it is stored, not yet checked. Its elements are in one of the last four fields.
struct TensorProto {
  std::string name;
  std::int64_t element_type = 0;
  Shape shape;
  bool is_external = false;
  Tensor bytes;                        ///< uint8: raw data, or floats in one piece, which the weight then shares
  std::vector<std::byte> more_bytes;   ///< floats that follow in further pieces
  std::vector<std::int64_t> integers;  ///< for 16-bit floats, their bits
  Entries external;
};

struct GraphProto;

struct AttributeProto {
  enum class Kind : std::uint8_t { other, real, integer, string, tensor, graph, reals, integers, strings };

  std::string name;
  Kind kind = Kind::other;
  std::string reference;  ///< inside a function: the attribute of the caller that it stands for
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  std::vector<std::string> strings;
  std::unique_ptr<TensorProto> tensor;
  std::unique_ptr<GraphProto> graph;
};

struct NodeProto {
  /// Has the domain in front, unless that is the default one: "Conv", "com.microsoft.Attention".
  std::string type;
  std::vector<std::string> inputs;  ///< an empty name leaves one out
  std::vector<std::string> outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  std::string name;
  std::int64_t element_type = 0;  ///< 0 for anything but a tensor
  std::optional<Shape> shape;     ///< a size that is not fixed is negative
};

struct GraphProto {
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<TensorProto> initializers;
  std::vector<NodeProto> nodes;
};

struct FunctionProto {
  GraphProto body;
  std::optional<std::int64_t> opset;
  std::vector<std::string> attributes;
  std::vector<AttributeProto> default_attributes;
};

struct ModelProto {
  GraphProto graph;
  std::optional<std::int64_t> opset;               ///< of the default domain
  std::map<std::string, FunctionProto> functions;  ///< by the type of the nodes that call them
  Entries metadata;
};

/// Reads the stream once, each weight straight into a buffer of its own. Damage is a ModelError.
ModelProto read_model_proto(ByteStream& stream);

}  // namespace sampan::formats::onnx
