// A graph, cut into steps that run one after another:
//
//   Compiled      a piece with all its sizes known beforehand, as the Program of a device. It is bound when they
//   change. HostOp        one node that the runtime runs itself, mostly because the sizes of its results depend on
//   data. Branch, Loop  control flow, with an Executable for each region.
//
// Tensors pass between steps in numbered slots, and are released after their last reader. Each step says in which
// memory it reads each operand. One that lies in the other is copied once, and the copy stays beside it.
//
// An Executable is immutable. All that a run changes, the bindings included, lies in a Workspace.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "devices/device.h"
#include "runtime/arena.h"
#include "runtime/memory_planner.h"
#include "runtime/offload.h"
#include "runtime/shares.h"
#include "runtime/tensor_pool.h"

namespace sampan {

/// Where a node runs.
struct Location {
  std::string_view device;
  int piece = 0;
  Refusal refusal = {};
};
using Locations = std::unordered_map<const ir::Node*, Location>;

/// Which tensors of a run lie in the device's own memory.
struct Residence {
  std::vector<bool> inputs = {};  ///< empty if none does
  bool outputs = false;
};

/// The graph and the device must outlive it.
class Executable {
  struct Bound;
  struct StepState;

  /// The tensors of one graph while it runs. All are null between runs.
  struct Frame {
    std::vector<SharedTensor> slots;
    std::vector<SharedTensor> outputs;
    std::vector<StepState> steps;
    std::vector<SharedTensor> mirrors = {};  ///< by slot, its copy in the other memory; empty if there is only one
  };

  /// A piece's latest binding.
  struct Bound {
    int threads = 0;
    std::vector<Shape> input_shapes;
    std::vector<Shape> output_shapes;
    std::vector<Tensor> contents;  ///< of the inputs that decide sizes
    std::unique_ptr<Binding> binding;
    MemoryPlan plan;
    std::vector<std::byte*> buffers;
  };

  struct StepState {
    std::vector<SharedTensor> operands;
    std::vector<SharedTensor> results;
    std::vector<Tensor> arguments;  ///< the operands and then the results, as a Binding takes them
    Bound bound;
    std::vector<Frame> regions;
  };

 public:
  /// What one run at a time may change. It is kept so that a run with the same shapes allocates only its outputs.
  class Workspace {
   public:
    explicit Workspace(std::optional<size_t> memory_limit) : arena(memory_limit) {}
    Arena arena;

   private:
    friend class Executable;
    std::unique_ptr<Context> context_;  ///< first, since it must outlive the bindings
    std::unique_ptr<Offload> offload_;
    std::optional<Frame> frame_;
    TensorPool pool_;
  };

  /// If `may_fall_back`, work that is too little for the device stays on its host. `is_repeated` says that the graph
  /// lies inside a loop.
  Executable(const ir::Graph& graph, const Device& device, bool may_fall_back, bool is_repeated = false);

  /// Of every node but the leaves, at any depth.
  Locations locations() const;

  /// The inputs must have the graph's input types. The results share no memory with them or with each other.
  std::vector<Tensor> run(ir::Tensors inputs, Workspace& workspace, const RunOptions& options, int threads,
                          const Residence& residence = {}) const;
  /// Throws InputError if the outputs lack the types of the results.
  void run_into(ir::Tensors inputs, std::span<Tensor> outputs, Workspace& workspace, const RunOptions& options,
                int threads) const;

 private:
  struct Compiled {
    const Device* device;
    std::unique_ptr<Program> program;
    std::vector<size_t> sizing_inputs;  ///< positions among the inputs whose elements decide sizes
  };
  struct HostOp {};
  struct Branch {};
  struct Loop {};

  struct Step {
    Piece piece;
    std::variant<HostOp, Compiled, Branch, Loop> work = {};
    std::vector<Executable> regions = {};
    std::vector<size_t> inputs = {};     ///< slots
    std::vector<size_t> outputs = {};    ///< slots
    std::vector<Side> sides = {};        ///< where it reads each input
    std::vector<size_t> last_uses = {};  ///< slots that neither a later step nor the outputs read
    std::vector<size_t> unread = {};     ///< output slots that nothing reads

    const ir::Node& node() const { return *piece.nodes.front(); }
  };

  struct Run {
    Workspace& workspace;
    TensorPool& pool;
    const RunOptions& options;
    int threads;
    Offload* offload = nullptr;  ///< null unless the device has memory of its own
  };

  Step host_step(Piece piece, bool may_fall_back, bool is_repeated) const;
  static Step compiled_step(Piece piece, const Device& device, bool is_repeated);
  void find_lifetimes();
  /// Where the steps read an input: the host's side if any reads it there.
  Side input_side(size_t input) const;
  void locate(Locations& locations, int& pieces) const;

  Frame make_frame() const;
  /// Takes the inputs from the first slots, and leaves every slot null.
  void execute(Frame& frame, const Run& run) const;

  /// Binds unless the latest binding fits, and gives it its buffers.
  static void prepare(Bound& bound, const Compiled& compiled, ir::Tensors inputs, const Run& run);
  static const SharedTensor& fetch(Frame& frame, size_t slot, Side side, const Run& run);
  static void perform(const Compiled& compiled, const Step& step, StepState& state, const Run& run);
  static void perform(HostOp, const Step& step, StepState& state, const Run& run);
  static void perform(Branch, const Step& step, StepState& state, const Run& run);
  static void perform(Loop, const Step& step, StepState& state, const Run& run);

  const Device* device_;
  Refusals refusals_;
  size_t slot_count_ = 0;  ///< the inputs come first
  std::vector<std::pair<size_t, Tensor>> constants_;
  std::vector<size_t> unread_inputs_;
  std::vector<Step> steps_;
  std::vector<size_t> outputs_;
  bool is_one_piece_ = false;  ///< whose inputs and outputs are the graph's, in order
};

}  // namespace sampan
