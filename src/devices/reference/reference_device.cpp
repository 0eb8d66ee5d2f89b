#include "devices/reference/reference_device.h"

#include <algorithm>

#include "devices/profiling.h"
#include "graph/specializer.h"
#include "passes/precision/bfloat16.h"

namespace sampan {
namespace {

class ReferenceProgram final : public Program {
 public:
  explicit ReferenceProgram(ir::Graph graph) : graph_(std::move(graph)), specializer_(graph_) {
    const auto& instructions = specializer_.instructions();
    last_use_.resize(specializer_.values().size());
    for (size_t i = 0; i < instructions.size(); ++i) {
      for (const size_t slot : instructions[i].operands) last_use_[slot] = i;
    }
    for (const size_t slot : specializer_.output_slots()) last_use_[slot] = instructions.size();
  }

  std::unique_ptr<Binding> bind(ir::Tensors inputs, int, const Context*) const override {
    return std::make_unique<Bound>(*this, inputs);
  }

 private:
  class Bound final : public Binding {
   public:
    Bound(const ReferenceProgram& program, ir::Tensors inputs) : program_(program) {
      const ir::Specializer::Facts facts = program.specializer_.specialize(inputs);
      for (const size_t slot : program.specializer_.output_slots()) types_.push_back(facts.type(slot));
      for (size_t slot = 0; slot < program.specializer_.values().size(); ++slot)
        bytes_.push_back(facts.type(slot).count().number() * size_of(facts.type(slot).dtype));
    }
    const std::vector<ir::Type>& output_types() const override { return types_; }
    void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const>,
             const RunOptions& options) override {
      program_.run(inputs, outputs, bytes_, options);
    }

   private:
    const ReferenceProgram& program_;
    std::vector<ir::Type> types_;
    std::vector<size_t> bytes_;  ///< by slot
  };

  void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<const size_t> bytes,
           const RunOptions& options) const {
    const std::vector<ir::Value>& values = specializer_.values();
    std::vector<Tensor> tensors(inputs.begin(), inputs.end());
    tensors.resize(values.size());
    std::vector<Reservation> reserved(values.size());
    for (size_t i = 0; i < specializer_.instructions().size(); ++i) {
      const ir::Specializer::Instruction& instruction = specializer_.instructions()[i];
      std::vector<Tensor> operands;
      for (const size_t slot : instruction.operands)
        operands.push_back(values[slot].is_constant() ? values[slot].tensor() : tensors[slot]);
      for (const size_t slot : instruction.results) reserved[slot] = Reservation(bytes[slot]);
      std::vector<Tensor> results = run_on_reference(*instruction.node, operands, options);
      for (size_t r = 0; r < results.size(); ++r) tensors[instruction.results[r]] = std::move(results[r]);
      for (const size_t slot : instruction.operands) {
        if (last_use_[slot] != i) continue;
        tensors[slot] = {};
        reserved[slot] = Reservation();
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      copy_bytes(tensors[specializer_.output_slots()[i]].bytes(), outputs[i].byte_size(), outputs[i].bytes());
    }
  }

  ir::Graph graph_;
  ir::Specializer specializer_;
  std::vector<size_t> last_use_;
};

class ReferenceDevice final : public Device {
 public:
  explicit ReferenceDevice(const Settings& settings)
      : precision_(settings.precision), bfloat16_op_types_(settings.options.bfloat16_op_types) {}

  std::string_view name() const override { return "reference"; }
  /// Only this device has every op in bfloat16, so only it places the listed ones as Paddle does.
  void place_precision(ir::Graph& graph) const override {
    if (!bfloat16_op_types_.empty()) ir::place_bfloat16(graph, bfloat16_op_types_);
  }
  void round_to_precision(ir::Graph& graph) const override {
    if (precision_ == Precision::bf16 && bfloat16_op_types_.empty())
      ir::round_products(graph, {}, [](const ir::Node&) { return true; });
  }
  std::optional<std::string> objection(const ir::Node&) const override { return std::nullopt; }
  std::unique_ptr<Program> compile(ir::Graph piece, bool) const override {
    return std::make_unique<ReferenceProgram>(std::move(piece));
  }

 private:
  Precision precision_;
  std::vector<std::string> bfloat16_op_types_;
};

}  // namespace

std::unique_ptr<Device> make_reference_device(const Settings& settings) {
  return std::make_unique<ReferenceDevice>(settings);
}

std::vector<Tensor> run_on_reference(const ir::Node& node, ir::Tensors operands, const RunOptions& options) {
  check_not_stopped(options);
  const Stopwatch watch;
  std::vector<Tensor> results = ir::blaming(node, [&] { return node.op().evaluate(operands); });
  if (options.profile != nullptr)
    options.profile->push_back(profile_entry(node, text("reference ", node.op().name()), watch.seconds()));
  return results;
}

}  // namespace sampan
