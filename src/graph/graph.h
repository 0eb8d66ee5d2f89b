// The one IR: typed SSA values, produced by nodes that are kept in an order in which they can run.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/leaves.h"
#include "graph/op.h"

namespace sampan::ir {

class Graph;
class Node;

/// The op of the model file that a node came from. Nodes made from one op share one Origin.
struct Origin {
  std::string op_type;
  std::string name;              ///< of its first output
  std::string legacy_type = {};  ///< what options that name Paddle ops call it, such as "reshape2" for PIR's "reshape"
};

std::string to_string(const Origin& origin);

/// One result of a node. A default-constructed Value is "none".
class Value {
 public:
  Value() = default;
  Value(Node* node, size_t index) : node_(node), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;

  Node& node() const { return *node_; }
  size_t index() const { return index_; }
  Graph& graph() const;

  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Dims& shape() const { return type().shape; }
  size_t rank() const { return type().rank(); }
  const Size& dim(int64_t axis) const { return type().dim(axis); }

  /// The nodes that read it, once for each operand that it is.
  const std::vector<Node*>& readers() const;
  bool is_output() const;
  /// The op that produces it, or null if that is not a T.
  template <class T>
  const T* producer() const;
  bool is_constant() const { return producer<Constant>() != nullptr; }
  /// The elements of a constant. Throws OperandError for any other value.
  Tensor tensor() const;
  /// The same, but float16 comes as float32, with all the digits that are known.
  Tensor unrounded_tensor() const;

 private:
  Node* node_ = nullptr;
  size_t index_ = 0;
};

struct HashValue {
  size_t operator()(Value value) const { return std::hash<const Node*>()(&value.node()) + value.index(); }
};

template <class T>
using ValueMap = std::unordered_map<Value, T, HashValue>;

class Node {
 public:
  Node(Graph& graph, Op op, std::vector<Value> operands, std::shared_ptr<const Origin> origin)
      : graph_(&graph), op_(std::move(op)), operands_(std::move(operands)), origin_(std::move(origin)) {}

  const Op& op() const { return op_; }
  const std::vector<Value>& operands() const { return operands_; }
  Value operand(size_t i) const { return operands_[i]; }
  size_t result_count() const { return results_.size(); }
  Value result(size_t i = 0) const { return {const_cast<Node*>(this), i}; }
  std::vector<Value> results() const;
  const std::shared_ptr<const Origin>& origin() const { return origin_; }
  /// The origin, or else the op's name: what an error about this node starts with.
  std::string label() const;

  /// Whether it is an input or a constant.
  bool is_leaf() const { return op_.as<Input>() != nullptr || op_.as<Constant>() != nullptr; }
  /// Whether nothing reads its results. Inputs are never unused.
  bool is_unused() const;

 private:
  friend class Graph;
  friend class Value;

  struct Result {
    Type type;
    std::vector<Node*> readers = {};
    int output_count = 0;
  };

  Graph* graph_;
  Op op_;
  std::vector<Value> operands_;
  std::vector<Result> results_;
  std::shared_ptr<const Origin> origin_;
  std::list<Node>::iterator position_;
};

/// What an op's `grad` is asked: the gradient of one operand of a node, given those of its results.
struct Backward {
  const Node& node;
  size_t operand;
  std::span<const Value> cotangents;  ///< one for each result; none stands for zero, but not all are none

  Value x(size_t i) const { return node.operand(i); }
  /// The operand whose gradient is wanted. The gradient has its dtype and shape.
  Value x() const { return x(operand); }
  Value y() const { return node.result(); }
  Value dy() const { return cotangents[0]; }
};

class Graph {
 public:
  struct Output {
    std::string name;
    Value value;
  };

  Graph() = default;
  Graph(Graph&& other) noexcept { *this = std::move(other); }
  Graph& operator=(Graph&& other) noexcept;
  ~Graph() = default;
  /// A copy with nodes of its own. Constants share their elements.
  Graph clone() const;

  const std::list<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }

  Value add_input(std::string name, const Type& type);
  void add_output(std::string name, Value value);
  /// Leaves the graph without outputs.
  std::vector<Output> take_outputs();
  Value constant(Tensor tensor);
  /// A constant of `dtype`, which is that of `exact`, or float16 if that is float32. See `Constant::unrounded`.
  Value constant(const Tensor& exact, DType dtype);
  /// Checks the operands with the op's shape rule and adds a node. Results that are already known become constants.
  std::vector<Value> add(Op op, std::vector<Value> operands);
  /// Adds the twin of a node of any graph, with its origin and types, on operands of this one.
  std::vector<Value> copy(const Node& node, std::vector<Value> operands);
  /// The same on the twins of its operands. Its results get their entries in `twins`.
  void copy_with_twins(const Node& node, ValueMap<Value>& twins);

  /// Makes every reader of `old`, outputs included, read `replacement`, which must be defined before them.
  void replace(Value old, Value replacement);
  /// Removes a node if it is unused, and then those that only it read. `removing` sees each one first.
  void remove_if_unused(Node& node, const std::function<void(const Node&)>& removing = {});
  void remove_unused();
  /// Undoes additions: removes all but the first `count` nodes. None of the rest may be an input or an output.
  void truncate(size_t count);

 private:
  friend class Insertion;

  Node& insert(Op op, std::vector<Value> operands, std::vector<Type> types, std::shared_ptr<const Origin> origin);
  void erase(Node& node);

  std::list<Node> nodes_;
  std::vector<Value> inputs_;
  std::unordered_set<std::string> input_names_;
  std::vector<Output> outputs_;
  std::shared_ptr<const Origin> origin_;
  const Node* insertion_point_ = nullptr;
};

/// Adds an op with one result to the graph of its operands.
Value emit(Op op, std::vector<Value> operands);

/// The name of a graph input.
inline const std::string& input_name(Value input) { return input.producer<Input>()->label; }

/// The readable text form: one line for each node.
std::string to_string(const Graph& graph);

inline Graph& Value::graph() const { return *node_->graph_; }
inline const Type& Value::type() const { return node_->results_[index_].type; }
inline const std::vector<Node*>& Value::readers() const { return node_->results_[index_].readers; }
inline bool Value::is_output() const { return node_->results_[index_].output_count > 0; }
template <class T>
const T* Value::producer() const {
  return node_->op_.as<T>();
}

}  // namespace sampan::ir
