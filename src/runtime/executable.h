#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "devices/device.h"
#include "runtime/arena.h"
#include "runtime/memory_planner.h"
#include "runtime/offload.h"
#include "runtime/shares.h"
#include "runtime/tensor_pool.h"

namespace sampan {

/// What a graph is compiled for.
struct Devices {
  const Device& host;
  const plugin::Accelerator* accelerator = nullptr;  ///< takes what it supports, ahead of the host
  bool may_fall_back = true;
};

/// Where a node runs.
struct Location {
  bool is_offloaded = false;
  int piece = 0;
  Refusal refusal = {};
};
using Locations = std::unordered_map<const ir::Node*, Location>;

/// Which tensors of a run lie in the accelerator's own memory.
struct Residence {
  std::vector<bool> inputs = {};  ///< empty if none does
  bool outputs = false;
};

/// A graph, cut into pieces and compiled for a device; each region is an Executable of its own. It is immutable; the
/// graph must outlive it.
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
    bool is_offloaded = false;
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
    std::unique_ptr<Offload> offload_;  ///< first, since it must outlive the bindings
    std::optional<Frame> frame_;
    TensorPool pool_;
  };

  /// `is_repeated` says that the graph lies inside a loop.
  Executable(const ir::Graph& graph, const Devices& devices, bool is_repeated = false);

  /// Of every node but the leaves, at any depth.
  Locations locations() const;

  /// The inputs must have the graph's input types. The results share no memory with them or with each other.
  std::vector<Tensor> run(ir::Tensors inputs, Workspace& workspace, const RunOptions& options, int threads,
                          const Residence& residence = {}) const;
  /// Throws InputError if the outputs lack the types of the results.
  void run_into(ir::Tensors inputs, std::span<Tensor> outputs, Workspace& workspace, const RunOptions& options,
                int threads) const;

 private:
  /// A piece on the accelerator. The host compiles it too if the accelerator ever declines its shapes.
  struct Offloaded {
    std::unique_ptr<plugin::Program> program;
    std::once_flag declined = {};
    std::unique_ptr<Program> on_host = nullptr;
  };

  /// One of `program`, `offloaded` and `node` is set.
  struct Step {
    std::unique_ptr<Program> program;
    std::unique_ptr<Offloaded> offloaded;
    const ir::Node* node = nullptr;  ///< the host node
    Piece piece;
    std::vector<Executable> regions;
    std::vector<size_t> inputs;         ///< slots
    std::vector<size_t> outputs;        ///< slots
    std::vector<Side> sides;            ///< where it reads each input
    std::vector<size_t> sizing_inputs;  ///< positions in `inputs` whose elements decide sizes
    std::vector<size_t> last_uses;      ///< slots that neither a later step nor the outputs read
    std::vector<size_t> unread;         ///< output slots that nothing reads
  };

  struct Context {
    TensorPool& pool;
    Arena& arena;
    const RunOptions& options;
    int threads;
    const Devices& devices;
    Offload* offload = nullptr;
  };

  void compile_host_node(Step& step, bool is_repeated) const;
  void compile_piece(Step& step, bool is_offloaded, bool is_repeated) const;
  void find_lifetimes();
  /// Where the steps read an input: the host's side if any reads it there.
  Side input_side(size_t input) const;
  void locate(Locations& locations, int& pieces) const;

  Frame make_frame() const;
  /// Takes the inputs from the first slots, and leaves every slot null.
  void execute(Frame& frame, const Context& context) const;

  static bool fits(const Bound& bound, const Step& step, ir::Tensors inputs);
  static Bound bind(const Step& step, ir::Tensors inputs, const Context& context);
  /// Binds unless the latest binding fits, and gives it its buffers.
  static void prepare(Bound& bound, const Step& step, ir::Tensors inputs, const Context& context);
  static const SharedTensor& fetch(Frame& frame, size_t slot, Side side, const Context& context);
  static void run_piece(const Step& step, StepState& state, const Context& context);
  static void run_branch(const Step& step, StepState& state, const Context& context);
  static void run_loop(const Step& step, StepState& state, const Context& context);

  Devices devices_;
  Refusals refusals_;
  size_t slot_count_ = 0;  ///< the inputs come first
  std::vector<std::pair<size_t, Tensor>> constants_;
  std::vector<size_t> unread_inputs_;
  std::vector<Step> steps_;
  std::vector<size_t> outputs_;
  bool is_one_piece_ = false;  ///< whose inputs and outputs are the graph's, in order
};

}  // namespace sampan
