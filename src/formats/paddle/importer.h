// The walk through a program that turns its variables into SSA values. import.cpp has the ops of the table,
// import_control_flow.cpp those with blocks, and import_arrays.cpp those on tensor arrays.
#pragma once

#include "formats/paddle/call.h"
#include "formats/paddle/parameters.h"
#include "ops/control_flow.h"

namespace sampan::formats::paddle {

class Importer {
 public:
  /// An op that needs more than the values of its operands. Only the types and the signature of `mapping` are used.
  struct Structural {
    OpMapping mapping;
    void (Importer::*add)(const Operation&, const OpMapping&);
  };
  static const std::vector<Structural>& structural_ops();
  /// Null for any other op.
  static const Structural* find_structural(Format format, std::string_view type);

  explicit Importer(const ProgramDesc& program);
  ir::Graph run(Parameters parameters) &&;

 private:
  using Variables = std::vector<VariableId>;

  /// What a variable holds at this point. The values may belong to an enclosing scope.
  struct Held {
    ir::Value value;
    ir::Value is_written = {};  ///< a condition, if only some paths write it
    bool is_complex = false;    ///< see Results
  };

  /// What is known of the items of an array variable, wherever it is written.
  struct Items {
    std::optional<ir::Type> type;
    bool is_relied_on = false;
  };

  ir::Graph& graph() const { return scope_->graph(); }
  ir::Value add_input(const Port& input);
  void add_block(const Block& block);
  void add_operation(const Operation& operation);
  /// Throws if it reads real numbers too.
  bool reads_complex(const Operation& operation) const;
  Results lower(const Operation& operation, const OpMapping& mapping);
  /// The row for an op that is not structural, given what its operands hold.
  const OpMapping& mapping_for(const Operation& operation) const;
  void add_from_table(const Operation& operation, const OpMapping& mapping);

  /// The variables of a slot of the signature.
  std::span<const VariableId> input(const Operation& operation, const OpMapping& mapping, size_t index) const;
  std::span<const VariableId> output(const Operation& operation, const OpMapping& mapping, size_t index) const;
  static VariableId only(std::span<const VariableId> variables);
  /// `part_of` picks what the op sees of complex numbers. Without it they are refused.
  Call call(const Operation& operation, const OpMapping& mapping, ir::Value (*part_of)(ir::Value) = nullptr);

  bool is_array(VariableId variable) const;
  void require_tensor(VariableId variable) const;
  /// A tensor or an array, as a value of the current scope.
  ir::Value read(VariableId variable);
  ir::Values read(std::span<const VariableId> variables);
  ir::Value read_tensor(VariableId variable);
  void write(VariableId variable, ir::Value value);
  void write_tensors(std::span<const VariableId> variables, const ir::Values& values);

  /// Calls `build` with `scope` as the current one, and then undoes what `block` has written.
  ir::Values inside(ir::Scope& scope, const Block& block, const std::function<ir::Values()>& build);
  /// The variables from outside that the blocks of an op write.
  Variables outer_writes(const Operation& operation) const;
  void write_where(VariableId variable, ir::Value value, ir::Value condition);
  ir::Values loop(ir::Value condition, const ir::Values& initial, const ir::Scope::Body& body);
  ir::Value choose(ir::Value mask, std::span<const VariableId> candidates, size_t first);
  void add_if(const Operation& operation, const OpMapping& mapping);
  void add_conditional_block(const Operation& operation, const OpMapping& mapping);
  void add_select_input(const Operation& operation, const OpMapping& mapping);
  void add_select_output(const Operation& operation, const OpMapping& mapping);
  void add_while(const Operation& operation, const OpMapping& mapping);

  ir::Value read_array(VariableId variable);
  void write_array(VariableId variable, ir::Value value);
  ir::Type item_type(VariableId array);
  void widen_items(VariableId array, const ir::Type& item);
  /// Records that `to` takes its value from `from`. Throws unless both are arrays or neither is.
  void connect(VariableId from, VariableId to);
  void connect(std::span<const VariableId> from, std::span<const VariableId> to);
  void add_copy(const Operation& operation, const OpMapping& mapping);
  void add_create_array(const Operation& operation, const OpMapping& mapping);
  void add_array_write(const Operation& operation, const OpMapping& mapping);
  void add_array_read(const Operation& operation, const OpMapping& mapping);
  void add_array_length(const Operation& operation, const OpMapping& mapping);
  void add_array_to_tensor(const Operation& operation, const OpMapping& mapping);
  void add_array_slice(const Operation& operation, const OpMapping& mapping);
  void add_array_pop(const Operation& operation, const OpMapping& mapping);

  const ProgramDesc& program_;
  ir::Graph main_graph_;
  ir::Scope main_scope_{main_graph_};
  ir::Scope* scope_ = &main_scope_;
  std::vector<Held> held_;
  std::vector<const Operation*> left_out_by_;  ///< for a variable without a value: the op that lists it as an output
  std::unordered_map<VariableId, Items> items_;
  size_t revisions_ = 0;  ///< of item types that were relied on
};

}  // namespace sampan::formats::paddle
