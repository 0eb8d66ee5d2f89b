// Paddle Inference's C++ API over Sampan. Link sampan::paddle. This header needs only C++11.
//
// Every failure throws a std::runtime_error. A switch that cannot be honoured warns once, on standard error, when a
// predictor is made, and the model then runs on the best device present.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)

// NOLINTBEGIN(performance-unnecessary-value-param): the signatures are Paddle's
namespace paddle_infer {

enum DataType { FLOAT32, INT64, INT32, UINT8, INT8, FLOAT16, BOOL, FLOAT64, BFLOAT16 };
enum class PlaceType { kUNK = -1, kCPU, kGPU, kXPU, kIPU, kCUSTOM };
enum class PrecisionType { kFloat32, kInt8, kHalf, kBf16 };
enum class DataLayout { kUNK = -1, kAny, kNHWC, kNCHW };

/// The bits of 16-bit floats.
struct float16 {
  std::uint16_t x;
};
struct bfloat16 {
  std::uint16_t x;
};

class PassBuilder {
 public:
  /// Disables Sampan's rule of exactly this name, if there is one.
  void DeletePass(const std::string& name) { deleted_.insert(name); }
  /// Undoes that. The order means nothing.
  void AppendPass(const std::string& name) { deleted_.erase(name); }
  void InsertPass(std::size_t /*index*/, const std::string& name) { AppendPass(name); }
  /// Sampan's rules, without those deleted.
  std::vector<std::string> AllPasses() const;

 private:
  friend class Loader;

  std::set<std::string> deleted_;
};

class Config {
 public:
  using Precision = PrecisionType;
  using Names = std::unordered_set<std::string>;
  using Shapes = std::map<std::string, std::vector<int>>;

  Config() = default;
  explicit Config(const std::string& model_dir) { SetModel(model_dir); }
  Config(const std::string& prog_file, const std::string& params_file) { SetModel(prog_file, params_file); }

  /// Takes anything that `sampan::Model::load` does.
  void SetModel(const std::string& model_dir);
  /// Takes the two files, which may be an ONNX file and "", or a folder and the prefix of the files in it.
  void SetModel(const std::string& prog_file, const std::string& params_file);
  void SetModelBuffer(const char* program, std::size_t program_size, const char* params, std::size_t params_size);
  void SetProgFile(const std::string& path) { prog_file_ = path; }
  void SetParamsFile(const std::string& path) { params_file_ = path; }
  const std::string& model_dir() const { return model_dir_; }
  const std::string& prog_file() const { return prog_file_; }
  const std::string& params_file() const { return params_file_; }
  bool model_from_memory() const { return is_from_memory_; }

  /// Capped at the CPUs that the process may use. Without this call, all of them are used.
  void SetCpuMathLibraryNumThreads(int count) { threads_ = count; }
  int cpu_math_library_num_threads() const { return threads_ > 0 ? threads_ : 1; }
  void SwitchIrOptim(int on = 1) { ir_optim_ = on != 0; }
  bool ir_optim() const { return ir_optim_; }
  void DeletePass(const std::string& name) { passes_.DeletePass(name); }
  void EnableCustomPasses(const std::vector<std::string>& passes, bool only = false);
  PassBuilder* pass_builder() const { return &passes_; }

  /// As in Paddle, disabling oneDNN disables this too.
  void EnableMkldnnBfloat16() { bfloat16_ = true; }
  void EnableOnednnBfloat16() { bfloat16_ = true; }
  bool mkldnn_bfloat16_enabled() const { return bfloat16_; }
  bool onednn_bfloat16_enabled() const { return bfloat16_; }
  void SetBfloat16Op(Names op_types) { bfloat16_op_types_ = std::move(op_types); }

  /// Runs on Sampan's cuda device, if that is installed and usable. kHalf means fp16 there.
  void EnableUseGpu(std::uint64_t memory_pool_init_size_mb, int device_id = 0, Precision = Precision::kFloat32);
  void DisableGpu() { use_gpu_ = false; }
  /// Whether a GPU is asked for.
  bool use_gpu() const { return use_gpu_; }
  int gpu_device_id() const { return gpu_device_id_; }
  int memory_pool_init_size_mb() const { return static_cast<int>(gpu_megabytes_); }

  // These are never honoured, and so they warn.
  void EnableTensorRtEngine(std::int64_t /*workspace_size*/ = 1 << 30, int /*max_batch_size*/ = 1,
                            int /*min_subgraph_size*/ = 3, Precision precision = Precision::kFloat32,
                            bool /*use_static*/ = false, bool /*use_calib_mode*/ = true,
                            bool /*use_cuda_graph*/ = false) {
    absent_hardware_.insert("TensorRT");
    tensorrt_precision_ = precision;
  }
  bool tensorrt_engine_enabled() const { return false; }
  void EnableXpu(int /*l3_size*/ = 0, bool /*l3_locked*/ = false, bool /*conv_autotune*/ = false,
                 const std::string& /*conv_autotune_file*/ = "", const std::string& /*encoder_precision*/ = "",
                 bool /*adaptive_seqlen*/ = false, bool /*multi_stream*/ = false) {
    absent_hardware_.insert("XPU");
  }
  bool use_xpu() const { return false; }
  void EnableCustomDevice(const std::string& /*type*/, int /*device_id*/ = 0, Precision = Precision::kFloat32) {
    absent_hardware_.insert("a custom device");
  }
  void EnableONNXRuntime() { lacking_.insert("ONNX Runtime"); }
  void CollectShapeRangeInfo(const std::string&) { lacking_.insert("collecting shape ranges"); }
  void EnableProfile() { lacking_.insert("Paddle's profiler"); }

  // Hints. Sampan takes its fastest path whatever they say, and runs a quantized file as that says.
  void EnableMKLDNN() { onednn_ = true; }
  void EnableONEDNN() { onednn_ = true; }
  void DisableMKLDNN() { onednn_ = false; }
  void DisableONEDNN() { onednn_ = false; }
  bool mkldnn_enabled() const { return onednn_; }
  bool onednn_enabled() const { return onednn_; }
  void EnableMkldnnInt8(const Names& = {}) { int8_ = true; }
  void EnableOnednnInt8(const Names& = {}) { int8_ = true; }
  bool mkldnn_int8_enabled() const { return int8_; }
  bool onednn_int8_enabled() const { return int8_; }
  void EnableMemoryOptim(bool on = true) { memory_optim_ = on; }
  bool enable_memory_optim() const { return memory_optim_; }
  void EnableNewIR(bool on = true) { new_ir_ = on; }
  bool new_ir_enabled() const { return new_ir_; }
  void DisableGlogInfo() { is_quiet_ = true; }
  bool glog_info_disabled() const { return is_quiet_; }
  void SetMkldnnCacheCapacity(int) {}
  void SetOnednnCacheCapacity(int) {}
  void SetMKLDNNOp(Names) {}
  void SetONEDNNOp(Names) {}
  void DisableMkldnnFcPasses() {}
  void DisableOnednnFcPasses() {}
  void EnableNewExecutor(bool = true) {}
  void SetOptimizationLevel(int) {}
  void SetOptimCacheDir(const std::string&) {}
  void SwitchUseFeedFetchOps(int = 1) {}
  void SwitchSpecifyInputNames(bool = true) {}
  void SwitchIrDebug(int = 1, const std::vector<std::string>& = {}) {}
  void EnableCINN() {}
  void EnableCUDNN() {}
  void EnableGpuMultiStream() {}
  void EnableORTOptimization() {}
  void DisableONNXRuntime() { lacking_.erase("ONNX Runtime"); }
  void SetXpuDeviceId(int = 0) {}
  void SetTRTDynamicShapeInfo(Shapes, Shapes, Shapes, bool /*disable_trt_plugin_fp16*/ = false) {}
  void EnableTunedTensorRtDynamicShape(const std::string& = "", bool /*allow_build_at_runtime*/ = true) {}
  void Exp_DisableTensorRtOPs(const std::vector<std::string>&) {}
  void Exp_DisableMixedPrecisionOps(const Names&) {}

  std::string Summary() const;

 private:
  friend class Loader;

  std::string model_dir_, prog_file_, params_file_;
  std::string program_bytes_, params_bytes_;
  bool is_from_memory_ = false;
  int threads_ = 0;
  bool ir_optim_ = true;
  mutable PassBuilder passes_;
  bool bfloat16_ = false;
  Names bfloat16_op_types_;
  bool use_gpu_ = false;
  int gpu_device_id_ = 0;
  std::uint64_t gpu_megabytes_ = 0;
  Precision gpu_precision_ = Precision::kFloat32, tensorrt_precision_ = Precision::kFloat32;
  std::set<std::string> absent_hardware_, lacking_;
  bool onednn_ = true, int8_ = false, memory_optim_ = false, new_ir_ = false, is_quiet_ = false;
};

/// A handle on an input or output, which stays valid from run to run. The data is always in host memory.
class Tensor {
 public:
  struct Slot;
  explicit Tensor(std::shared_ptr<Slot> slot) : slot_(std::move(slot)) {}

  /// Comes before `CopyFromCpu` or `mutable_data`.
  void Reshape(const std::vector<int>& shape);
  template <class T>
  void CopyFromCpu(const T* data) {
    CopyFrom(TypeOf(data), data);
  }
  template <class T>
  void CopyToCpu(T* data) const {
    CopyTo(TypeOf(data), data);
  }
  /// Each run reads `data` where it lies.
  template <class T>
  void ShareExternalData(const T* data, const std::vector<int>& shape, PlaceType place,
                         DataLayout = DataLayout::kNCHW) {
    Share(TypeOf(data), data, shape, place);
  }
  /// Room for an input, valid until it is given another shape or type.
  template <class T>
  T* mutable_data(PlaceType place) {
    return static_cast<T*>(Allocate(TypeOf(static_cast<T*>(nullptr)), place));
  }
  /// The elements and their number. Those of an output are valid until the next run.
  template <class T>
  T* data(PlaceType* place, int* size) const {
    return static_cast<T*>(Elements(TypeOf(static_cast<T*>(nullptr)), place, size));
  }

  /// {0} before there is data.
  std::vector<int> shape() const;
  DataType type() const;
  const std::string& name() const;
  PlaceType place() const { return PlaceType::kCPU; }
  /// Only kept: Sampan loads no op that reads levels of detail.
  void SetLoD(const std::vector<std::vector<std::size_t>>& levels);
  std::vector<std::vector<std::size_t>> lod() const;

 private:
  static DataType TypeOf(const float*) { return FLOAT32; }
  static DataType TypeOf(const std::int64_t*) { return INT64; }
  static DataType TypeOf(const std::int32_t*) { return INT32; }
  static DataType TypeOf(const std::uint8_t*) { return UINT8; }
  static DataType TypeOf(const std::int8_t*) { return INT8; }
  static DataType TypeOf(const float16*) { return FLOAT16; }
  static DataType TypeOf(const bool*) { return BOOL; }
  static DataType TypeOf(const double*) { return FLOAT64; }
  static DataType TypeOf(const bfloat16*) { return BFLOAT16; }

  void CopyFrom(DataType type, const void* data);
  void CopyTo(DataType type, void* data) const;
  void Share(DataType type, const void* data, const std::vector<int>& shape, PlaceType place);
  void* Allocate(DataType type, PlaceType place);
  void* Elements(DataType type, PlaceType* place, int* size) const;

  std::shared_ptr<Slot> slot_;
};

/// One thread uses a predictor at a time. Clones share the weights, and are otherwise independent.
class Predictor {
 public:
  explicit Predictor(const Config& config);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;
  ~Predictor();

  std::vector<std::string> GetInputNames() const;
  std::vector<std::string> GetOutputNames() const;
  /// A size that is not fixed is -1.
  std::map<std::string, std::vector<std::int64_t>> GetInputTensorShape() const;
  std::map<std::string, std::vector<std::int64_t>> GetOutputTensorShape() const;
  std::map<std::string, DataType> GetInputTypes() const;
  std::map<std::string, DataType> GetOutputTypes() const;
  std::unique_ptr<Tensor> GetInputHandle(const std::string& name);
  std::unique_ptr<Tensor> GetOutputHandle(const std::string& name);

  /// Returns true, or throws and stays usable.
  bool Run();
  std::unique_ptr<Predictor> Clone(void* stream = nullptr) const;
  /// Frees the scratch memory that no run is using, and returns 0. It is cheap enough to call after every run.
  std::uint64_t TryShrinkMemory();
  void ClearIntermediateTensor() {}

 private:
  struct State;
  explicit Predictor(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

inline std::shared_ptr<Predictor> CreatePredictor(const Config& config) { return std::make_shared<Predictor>(config); }

/// -1 for all but FLOAT32, INT64, INT32 and UINT8, as in Paddle.
int GetNumBytesOfDataType(DataType type);
/// The release of Paddle whose API this follows, then Sampan's own.
std::string GetVersion();

namespace services {

class PredictorPool {
 public:
  explicit PredictorPool(const Config& config, std::size_t size = 1);
  Predictor* Retrieve(std::size_t index);
  /// As Paddle 2 spells it.
  Predictor* Retrive(std::size_t index) { return Retrieve(index); }

 private:
  std::vector<std::unique_ptr<Predictor>> predictors_;
};

}  // namespace services
}  // namespace paddle_infer
// NOLINTEND(performance-unnecessary-value-param)

namespace paddle {
using AnalysisConfig = paddle_infer::Config;
using PaddleDType = paddle_infer::DataType;
using PaddlePlace = paddle_infer::PlaceType;
}  // namespace paddle

#pragma GCC visibility pop
