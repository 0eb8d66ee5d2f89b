// Building, rewriting and inspecting graphs. ops.h has the functions that add ops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sampan/model.h"

namespace sampan {

namespace detail {
class GraphState;
}

/// A value of a Graph. Once that graph is rewritten or destroyed, any use of it throws OperandError.
class Variable {
 public:
  DType dtype() const;
  /// A size that is not fixed is `TensorInfo::unknown_size`.
  Shape shape() const;

 private:
  friend class detail::GraphState;

  std::weak_ptr<detail::GraphState> graph_;
  std::size_t generation_ = 0;
  std::size_t index_ = 0;
};

/// In a graph, a Tensor is copied into a constant. A number takes the dtype of the op's first operand that is neither
/// a number nor bool.
using Operand = std::variant<Variable, Tensor, std::int64_t, double>;
/// What is connected to each input slot of a Paddle op, such as "X".
using OpInputs = std::map<std::string, std::vector<Operand>>;
using OpAttribute = std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>,
                                 std::vector<double>, std::vector<std::string>>;
using OpAttributes = std::map<std::string, OpAttribute>;

/// One op of a graph.
struct NodeInfo {
  std::string op;                                 ///< as `op_types` lists it
  std::map<std::string, std::string> attributes;  ///< as the text form writes them
  DType dtype;                                    ///< of its first result
  Shape shape;                                    ///< of its first result
  std::string origin_type;                        ///< the Paddle op that it came from
  std::string origin_name;                        ///< that op's first output
};

/// A graph under construction. A call that throws leaves it as it was. Only one thread at a time may use it.
class Graph {
 public:
  Graph();
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  ~Graph() = default;
  /// An independent copy, with variables of its own.
  Graph clone() const;

  /// These read what the functions of the same names in Model read, and apply no rule.
  static Graph load(const std::filesystem::path& path);
  static Graph load_files(const std::filesystem::path& program, const std::filesystem::path& parameters);
  static Graph load_memory(std::span<const std::byte> program, std::span<const std::byte> parameters);

  /// Adds an input. A size may be `TensorInfo::unknown_size`.
  Variable input(const std::string& name, DType dtype, const Shape& shape);
  /// Adds a copy of `tensor`.
  Variable constant(const Tensor& tensor);
  /// Adds an output, by default named "output_0", "output_1" and so on.
  void output(const Variable& value, const std::string& name = {});
  /// Adds an op by Paddle's names for its type, slots and attributes, and returns its outputs. Where a legacy and a PIR
  /// type clash ("matmul", "sum"), the legacy one is meant unless "pd_op." comes first. Throws DTypeError for a wrong
  /// dtype, OperandError for a wrong shape or attribute, and UnsupportedError.
  std::vector<Variable> add_paddle_op(std::string_view type, const OpInputs& inputs,
                                      const OpAttributes& attributes = {});

  /// Applies one rule of `rule_names()` that is not a device's own, or the pass "simplify", "fuse" or
  /// "cpu_bfloat16_placement_pass". Only the last takes `enabled_op_types`; see `LoadOptions::bfloat16_op_types`.
  /// Returns the number of rewrites, or of ops placed. Drops all that no output needs, and ends every Variable.
  std::size_t apply(std::string_view name, const std::vector<std::string>& enabled_op_types = {});

  std::map<std::string, Variable> inputs() const;
  std::map<std::string, Variable> outputs() const;
  /// The ops in running order, without inputs, constants and shape arithmetic.
  std::vector<NodeInfo> nodes() const;
  std::vector<std::string> op_types() const;
  /// One line for each node.
  std::string text() const;

  /// Optimises and compiles a copy. The graph stays as it is.
  Model compile(const LoadOptions& options = {}) const;

 private:
  detail::GraphState& state() const;

  std::shared_ptr<detail::GraphState> state_;
};

/// Adds an op to the graph of its variables, as `Graph::add_paddle_op` does.
std::vector<Variable> add_paddle_op(std::string_view type, const OpInputs& inputs, const OpAttributes& attributes = {});

/// Computes an op on tensors at once, on the cpu device. Throws what `Graph::add_paddle_op` throws.
std::vector<Tensor> run_paddle_op(std::string_view type, const OpInputs& inputs, const OpAttributes& attributes = {});

}  // namespace sampan
