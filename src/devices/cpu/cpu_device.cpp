#include "devices/cpu/cpu_device.h"

#include <algorithm>

#include "base/executor.h"
#include "base/load_allowance.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/kernels/integer/kernels.h"
#include "devices/cpu/lowering/integer_rules.h"
#include "devices/cpu/lowering/lowering.h"
#include "devices/cpu/lowering/ordering.h"
#include "devices/cpu/lowering/ports.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/cpu/operators/layout.h"
#include "devices/cpu/operators/operators.h"
#include "devices/cpu/schedule/runner.h"
#include "ops/concat.h"
#include "passes/precision/bfloat16.h"

namespace sampan::cpu {
namespace {

constexpr std::string_view depth_first = "depth_first";
constexpr std::string_view write_into_concat = "write_into_concat";

using Instruction = ir::Specializer::Instruction;

ir::Graph lowered(ir::Graph graph, const ir::RuleFilter& is_allowed) {
  integer::lower(graph, is_allowed);
  lower(graph, is_allowed);
  return is_allowed(depth_first) ? in_cache_order(graph) : std::move(graph);
}

/// A few weights gain nothing from threads, and would stay scattered over their heaps after the model is freed.
bool has_much_to_pack(const ir::Graph& graph) {
  constexpr int64_t least_weights = 1 << 21;
  int64_t weights = 0;
  for (const ir::Node& node : graph.nodes()) {
    if (node.is_leaf() && node.result().is_constant()) weights += node.result().type().count().number();
  }
  return weights >= least_weights;
}

bool is_empty(const ir::Type& type) { return std::ranges::count(type.shape, 0) > 0; }

class CpuProgram final : public Program {
 public:
  CpuProgram(ir::Graph graph, const Target& target, int threads, Denormals denormals)
      : kernels_(target.kernels),
        denormals_(denormals),
        may_chain_(target.is_allowed(depth_first)),
        graph_(lowered(std::move(graph), target.is_allowed)),
        specializer_(graph_),
        joins_(specializer_.values().size()) {
    operators_.resize(specializer_.instructions().size());
    LoadAllowance* const allowance = LoadAllowance::current();
    run_tasks(std::ssize(operators_), has_much_to_pack(graph_) ? threads : 1, [&](int64_t i, int) {
      const LoadAllowance::Use shared(allowance);
      const Instruction& instruction = specializer_.instructions()[i];
      if (!instruction.runs_at_binding) operators_[i] = make_operator(*instruction.node, target);
    });
    for (const Instruction& instruction : specializer_.instructions()) {
      if (instruction.runs_at_binding || instruction.node->op().as<ir::Concat>() == nullptr ||
          !target.is_allowed(write_into_concat))
        continue;
      for (const size_t slot : instruction.operands) {
        if (joins_[slot] == nullptr) joins_[slot] = &instruction;
      }
    }
  }

  std::unique_ptr<Binding> bind(ir::Tensors inputs, int threads, const Context*) const override {
    const ir::Specializer::Facts facts = specializer_.specialize(inputs);
    Binder binder(kernels_, specializer_, facts, joins_);
    for (size_t i = 0; i < operators_.size(); ++i) {
      const Instruction& instruction = specializer_.instructions()[i];
      binder.begin(instruction);
      if (!instruction.runs_at_binding)
        ir::blaming(*instruction.node, [&] { bind(instruction, operators_[i], binder, facts); });
    }
    std::vector<ir::Type> output_types;
    for (const size_t slot : specializer_.output_slots()) {
      binder.begin_output(specializer_.values()[slot]);
      const View view = binder.view_of(slot);
      const size_t index = output_types.size();
      if (view.count() > 0 && !binder.claim_as_output(view, index)) add_copy(binder, view, binder.output(view, index));
      output_types.push_back(facts.type(slot));
    }
    return std::make_unique<Runner>(std::move(binder).finish(), std::move(output_types), threads, may_chain_,
                                    denormals_);
  }

 private:
  /// Kernels never meet an empty tensor.
  static void bind(const Instruction& instruction, const Operator& own, Binder& binder,
                   const ir::Specializer::Facts& facts) {
    const auto holds_nothing = [&](size_t slot) { return is_empty(facts.type(slot)); };
    if (std::ranges::all_of(instruction.results, holds_nothing)) {
      for (size_t r = 0; r < instruction.results.size(); ++r)
        binder.dense_result(row_major(binder.result_type(r).rank()), r);
      return;
    }
    bool reads_nothing = false;
    for (size_t i = 0; i < instruction.operands.size() && instruction.node->op().as<ir::Concat>() == nullptr; ++i) {
      reads_nothing =
          reads_nothing || (instruction.node->op().use(i) == ir::Use::data && holds_nothing(instruction.operands[i]));
    }
    own && !reads_nothing ? own(binder) : bind_reference(binder);
  }

  const Kernels& kernels_;
  Denormals denormals_;
  bool may_chain_;
  ir::Graph graph_;
  ir::Specializer specializer_;
  std::vector<const Instruction*> joins_;
  std::vector<Operator> operators_;  ///< by instruction; empty where the op's reference runs
};

class CpuDevice final : public Device {
 public:
  CpuDevice(Settings settings, Denormals denormals)
      : settings_(std::move(settings)),
        target_{*selected_isa().kernels, settings_.is_allowed, selected_isa().bfloat16_tiles, selected_isa().integers},
        denormals_(denormals) {
    if (settings_.precision == Precision::int8_dynamic) target_.dynamic_tiles = target_.integers->dynamic_tiles();
  }

  std::string_view name() const override { return "cpu"; }

  void round_to_precision(ir::Graph& graph) const override {
    if (settings_.precision != Precision::bf16) return;
    const std::vector<std::string>& listed = settings_.options.bfloat16_op_types;
    ir::round_products(graph, listed, [&](const ir::Node& node) {
      return !listed.empty() || (!target_.bfloat16_tiles.empty() && suits_bfloat16_arithmetic(node));
    });
  }

  std::optional<std::string> objection(const ir::Node& node) const override {
    if (has_operator(node)) return std::nullopt;
    const ir::Graph parts = lowered(alone(node), target_.is_allowed);
    const auto at_binding = ir::needed_at_binding(parts);
    const auto is_served = [&](const ir::Node& part) {
      return part.is_leaf() || at_binding.contains(&part) || has_operator(part);
    };
    if (std::ranges::all_of(parts.nodes(), is_served)) return std::nullopt;
    return text("the cpu has no ", node.op().name(), " for these operands");
  }

  std::unique_ptr<Program> compile(ir::Graph piece, bool) const override {
    return std::make_unique<CpuProgram>(std::move(piece), target_, settings_.threads, denormals_);
  }

 private:
  Settings settings_;
  Target target_;
  Denormals denormals_;
};

}  // namespace

std::unique_ptr<Device> make_device(Settings settings, Denormals denormals) {
  return std::make_unique<CpuDevice>(std::move(settings), denormals);
}

std::vector<std::string_view> switch_names() {
  std::vector<std::string_view> names{winograd, write_into_concat, depth_first, fuse_pixels_name, fuse_argmax_name};
  for (const ir::Rules* rules : {&lowering_rules(), &integer::lowering_rules()}) {
    for (const ir::Rule& rule : *rules) names.push_back(rule.name);
  }
  return names;
}

}  // namespace sampan::cpu
