#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sampan/devices.h"
#include "sampan/error.h"
#include "sampan/executor.h"
#include "sampan/tensor.h"

namespace sampan {

/// An input or output of a model. A size that is not fixed is `unknown_size`.
struct TensorInfo {
  static constexpr std::int64_t unknown_size = -1;

  std::string name;
  DType dtype;
  Shape shape;
};

/// A float [N, C, H, W] input takes uint8 [N, H, W, C] instead, and the model computes `(pixel - mean) * scale`.
struct Picture {
  std::vector<float> mean = {0};            ///< one number, or one for each channel in the model's order
  std::vector<float> scale = {1.0F / 255};  ///< likewise
  bool swap_red_blue = false;               ///< the pictures are RGB and the model wants BGR, or the other way round
  std::string input = {};                   ///< empty: the only float input of rank 4
};

/// An output NAME gives way to NAME.argmax, the int64 position of its largest element along `axis`, and NAME.max.
struct Argmax {
  std::string output = {};  ///< empty: the only float output
  int axis = -1;
  bool softmax = false;  ///< the output holds logits, and NAME.max is to be a probability
};

struct LoadOptions {
  std::string device = "cpu";                              ///< or another name of `devices()`
  int threads = 0;                                         ///< of each run; 0: `default_threads()`
  std::string precision = "fp32";                          ///< docs/precision.md lists the others
  bool optimize = true;                                    ///< false: apply no rule
  std::vector<std::string> disable = {};                   ///< names of rules to leave out
  bool fallback = true;                                    ///< false: an op that the device lacks is an error
  std::optional<std::size_t> memory_limit = std::nullopt;  ///< bytes of scratch for one run
  /// With precision "bf16", the op types that compute in bfloat16 on every CPU. Empty: all products and convolutions
  /// with stored weights, as far as this CPU gains from it.
  std::vector<std::string> bfloat16_op_types = {};
  /// With precision "int8", the file that `sampan quantize` wrote. Empty: the program's name with ".int8.json" added.
  std::filesystem::path calibration = {};
  /// Values of the model file, by their names there, to give instead of its own outputs. No fusion hides them.
  std::vector<std::string> outputs = {};
  std::vector<Picture> pictures = {};
  std::vector<Argmax> argmax = {};
};

/// One kernel of a run.
struct ProfileEntry {
  std::string op_type;  ///< as the model file calls the op
  std::string name;     ///< of the op's output in the model file
  std::string kernel;   ///< what ran, with all that was fused into it
  double seconds = 0;
  double flops = 0;
  /// The cpu scheduler's estimates, in cycles: the work, and how long it takes the run's threads on cores of their own.
  double modelled_work = 0;
  double modelled_time = 0;
};

struct RunOptions {
  /// Asked on the calling thread, between kernels and within long ones. True ends the run with CancelledError.
  std::function<bool()> should_stop = {};
  /// If set, receives an entry for each kernel.
  std::vector<ProfileEntry>* profile = nullptr;
  /// Checked whenever `should_stop` would be asked. Once it has passed, the run ends with CancelledError.
  std::optional<std::chrono::steady_clock::time_point> deadline = std::nullopt;
  /// How many threads the run may use, the caller among them. 0: `LoadOptions::threads`, or one within `run_jobs`.
  int threads = 0;
};

/// A loaded model. It is immutable: any number of threads may run it at once, and copies share everything.
class Model {
 public:
  /// Loads a folder, a program file, a path prefix or an ONNX file.
  static Model load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Loads a program file and a combined parameter file of any names.
  static Model load_files(const std::filesystem::path& program, const std::filesystem::path& parameters,
                          const LoadOptions& options = {});
  /// Loads the contents of those two files, or of an ONNX file with empty `parameters`. Neither is needed afterwards.
  static Model load_memory(std::span<const std::byte> program, std::span<const std::byte> parameters,
                           const LoadOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The `metadata_props` of an ONNX file. Paddle models have none.
  const std::map<std::string, std::string>& metadata() const;

  /// Takes the inputs in the order of `inputs()` and returns new tensors in the order of `outputs()`.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const RunOptions& options = {}) const;
  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs, const RunOptions& options = {}) const;
  /// Writes into the caller's tensors, so that a model without data-dependent sizes allocates nothing. They must have
  /// the dtypes and shapes that `run` would return, and overlap neither each other nor the inputs.
  void run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs, const RunOptions& options = {}) const;
  /// Lets `run({a, b})` mean a list.
  std::vector<Tensor> run(std::initializer_list<Tensor> inputs, const RunOptions& options = {}) const {
    return run(std::vector<Tensor>(inputs), options);
  }

  /// The device's own memory, or the host's if it has none.
  MemoryPlace device_memory() const;
  /// Like `run`, but each input may lie in `device_memory()`, and the outputs are left in `outputs`. Work that writes
  /// an input must have finished or be on the device's default queue. The outputs are complete on return.
  std::vector<PlacedTensor> run_placed(const std::vector<PlacedTensor>& inputs, MemoryPlace outputs,
                                       const RunOptions& options = {}) const;

  /// The vector-Jacobian product: by name, the gradients of the inputs `wrt`, or of all float inputs, given one
  /// cotangent of each output's dtype and shape. The first call for a choice of inputs compiles their gradients.
  /// Throws UnsupportedError, naming the op, if one between those inputs and the outputs has no gradient.
  std::map<std::string, Tensor> vjp(const std::vector<Tensor>& inputs, const std::vector<Tensor>& cotangents,
                                    const std::optional<std::vector<std::string>>& wrt = std::nullopt,
                                    const RunOptions& options = {}) const;

  /// Frees the scratch memory that no run is using. Without this call, all but one run's is freed after a few
  /// seconds. Calls in quick succession cost almost nothing: they take effect once the model has fallen idle.
  void trim() const;

  /// The ops left after the passes, without inputs, constants and folded shape arithmetic.
  std::vector<std::string> op_types() const;
  /// Where each of those ops runs.
  std::vector<OpPlacement> placement() const;
  /// The graph after the passes, one line for each node.
  std::string text() const;

  class Impl;
  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

 private:
  std::shared_ptr<const Impl> impl_;
};

/// The names that `LoadOptions::disable` accepts.
std::vector<std::string> rule_names();

/// The 30 op types that Paddle 2.6 places in bfloat16, for `LoadOptions::bfloat16_op_types`.
std::vector<std::string> wide_bfloat16_op_types();

/// Whether the cpu device multiplies in bfloat16 here. If not, precision "bf16" only rounds and shrinks the weights.
bool has_bfloat16_arithmetic();

/// The instruction set that the cpu device would use now: the best one here, capped by SAMPAN_MAX_ISA.
std::string_view isa();

std::string_view version();

}  // namespace sampan
