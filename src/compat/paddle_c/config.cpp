// PD_Config, as calls of the C++ Config.
#include <cstdlib>

#include "compat/paddle_c/boundary.h"

using paddle_infer::PrecisionType;
using paddle_infer::c::given;
using paddle_infer::c::guarded;

// Each defines PD_Config<Name>, whose `expression` sees the config as `c`. Any further arguments are its parameters.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarations
#define RETURNING(Result, Name, expression, ...)                                                            \
  Result PD_Config##Name(PD_Config* config __VA_OPT__(, ) __VA_ARGS__) {                                    \
    return guarded(config, [&]([[maybe_unused]] PD_Config& c) { return static_cast<Result>(expression); }); \
  }
#define SETTER(...) RETURNING(void, __VA_ARGS__)
#define QUERY(...) RETURNING(PD_Bool, __VA_ARGS__)
#define DROPPED(Name, ...) \
  void PD_Config##Name(PD_Config* __VA_OPT__(, ) __VA_ARGS__) {}
// NOLINTEND(bugprone-macro-parentheses)

namespace {

paddle_infer::Config::Names op_types_of(size_t count, const char** op_types) {
  paddle_infer::Config::Names names;
  for (const char* name : given(op_types, count)) names.insert(given(name));
  return names;
}

}  // namespace

const char* PD_GetVersion() {
  return guarded([] {
    static const std::string version = paddle_infer::GetVersion();
    return version.c_str();
  });
}

PD_Config* PD_ConfigCreate() {
  return guarded([] { return new PD_Config(); });
}

void PD_ConfigDestroy(PD_Config* config) { delete config; }

// clang-format off
SETTER(SetModel, c.SetModel(given(prog_file), given(params_file)), const char* prog_file, const char* params_file)
SETTER(SetModelDir, c.SetModel(given(model_dir)), const char* model_dir)
SETTER(SetProgFile, c.SetProgFile(given(path)), const char* path)
SETTER(SetParamsFile, c.SetParamsFile(given(path)), const char* path)
SETTER(SetModelBuffer,
       c.SetModelBuffer(given(program, program_size).data(), program_size, given(params, params_size).data(), params_size),
       const char* program, size_t program_size, const char* params, size_t params_size)
RETURNING(const char*, GetModelDir, c.model_dir().c_str())
RETURNING(const char*, GetProgFile, c.prog_file().c_str())
RETURNING(const char*, GetParamsFile, c.params_file().c_str())
QUERY(ModelFromMemory, c.model_from_memory())
RETURNING(PD_Cstr*, Summary, paddle_infer::c::new_string(c.Summary()))

SETTER(SetCpuMathLibraryNumThreads, c.SetCpuMathLibraryNumThreads(count), int32_t count)
RETURNING(int32_t, GetCpuMathLibraryNumThreads, c.cpu_math_library_num_threads())
SETTER(SwitchIrOptim, c.SwitchIrOptim(on != 0), PD_Bool on)
QUERY(IrOptim, c.ir_optim())
SETTER(DeletePass, c.DeletePass(given(pass)), const char* pass)
SETTER(AppendPass, c.pass_builder()->AppendPass(given(pass)), const char* pass)
SETTER(InsertPass, c.pass_builder()->InsertPass(index, given(pass)), size_t index, const char* pass)
RETURNING(PD_OneDimArrayCstr*, AllPasses, paddle_infer::c::new_strings(c.pass_builder()->AllPasses()))
SETTER(EnableMkldnnBfloat16, c.EnableOnednnBfloat16())
SETTER(EnableOnednnBfloat16, c.EnableOnednnBfloat16())
QUERY(MkldnnBfloat16Enabled, c.onednn_bfloat16_enabled())
QUERY(OnednnBfloat16Enabled, c.onednn_bfloat16_enabled())
SETTER(SetBfloat16Op, c.SetBfloat16Op(op_types_of(count, op_types)), size_t count, const char** op_types)
SETTER(EnableUseGpu, c.EnableUseGpu(pool_megabytes, device_id, static_cast<PrecisionType>(precision)),
       uint64_t pool_megabytes, int32_t device_id, PD_PrecisionType precision)
SETTER(DisableGpu, c.DisableGpu())
QUERY(UseGpu, c.use_gpu())
RETURNING(int32_t, GpuDeviceId, c.gpu_device_id())
RETURNING(int32_t, MemoryPoolInitSizeMb, c.memory_pool_init_size_mb())

SETTER(EnableTensorRtEngine, c.EnableTensorRtEngine(0, 0, 0, static_cast<PrecisionType>(precision)),
       int64_t, int32_t, int32_t, PD_PrecisionType precision, PD_Bool, PD_Bool)
QUERY(TensorRtEngineEnabled, c.tensorrt_engine_enabled())
SETTER(EnableXpu, c.EnableXpu(), int32_t, PD_Bool, PD_Bool, const char*, const char*, PD_Bool, PD_Bool)
QUERY(UseXpu, c.use_xpu())
RETURNING(int32_t, XpuDeviceId, 0)
SETTER(EnableNpu, c.EnableCustomDevice("npu"), int32_t)
QUERY(UseNpu, false)
RETURNING(int32_t, NpuDeviceId, 0)
SETTER(EnableCustomDevice, c.EnableCustomDevice(given(type)), char* type, int32_t)
QUERY(UseCustomDevice, false)
RETURNING(int32_t, CustomDeviceId, 0)
RETURNING(char*, CustomDeviceType, std::calloc(1, 1))
SETTER(EnableONNXRuntime, c.EnableONNXRuntime())
SETTER(DisableONNXRuntime, c.DisableONNXRuntime())
QUERY(ONNXRuntimeEnabled, false)
SETTER(CollectShapeRangeInfo, c.CollectShapeRangeInfo(given(path)), const char* path)
QUERY(ShapeRangeInfoCollected, false)
RETURNING(const char*, ShapeRangeInfoPath, std::calloc(1, 1))  // as in Paddle, callers may free it
SETTER(EnableProfile, c.EnableProfile())
QUERY(ProfileEnabled, false)

SETTER(EnableMKLDNN, c.EnableONEDNN())
SETTER(EnableONEDNN, c.EnableONEDNN())
SETTER(DisableMKLDNN, c.DisableONEDNN())
SETTER(DisableONEDNN, c.DisableONEDNN())
QUERY(MkldnnEnabled, c.onednn_enabled())
QUERY(OnednnEnabled, c.onednn_enabled())
SETTER(EnableMkldnnInt8, c.EnableOnednnInt8())
SETTER(EnableOnednnInt8, c.EnableOnednnInt8())
QUERY(MkldnnInt8Enabled, c.onednn_int8_enabled())
QUERY(OnednnInt8Enabled, c.onednn_int8_enabled())
SETTER(EnableMemoryOptim, c.EnableMemoryOptim(on != 0), PD_Bool on)
QUERY(MemoryOptimEnabled, c.enable_memory_optim())
SETTER(EnableNewIR, c.EnableNewIR(on != 0), PD_Bool on)
QUERY(NewIREnabled, c.new_ir_enabled())
SETTER(EnableNewExecutor, c.new_executor = on != 0, PD_Bool on)
QUERY(NewExecutorEnabled, c.new_executor)
SETTER(DisableGlogInfo, c.DisableGlogInfo())
QUERY(GlogInfoDisabled, c.glog_info_disabled())
SETTER(DisableFCPadding, c.fc_padding = false)
QUERY(UseFcPadding, c.fc_padding)
SETTER(SetInvalid, c.is_valid = false)
QUERY(IsValid, c.is_valid)
SETTER(EnableCudnn, c.cudnn = true)
QUERY(CudnnEnabled, c.cudnn)
SETTER(EnableGpuMultiStream, c.multi_stream = true)
QUERY(ThreadLocalStreamEnabled, c.multi_stream)

DROPPED(SetOptimCacheDir, const char*)
DROPPED(UseOptimizedModel, PD_Bool)
DROPPED(SwitchIrDebug, PD_Bool)
DROPPED(PartiallyRelease)
DROPPED(SetExecStream, void*)
DROPPED(EnableORTOptimization)
RETURNING(float, FractionOfGpuMemoryForPool, 0)
DROPPED(SetMkldnnCacheCapacity, int32_t)
DROPPED(SetOnednnCacheCapacity, int32_t)
DROPPED(SetMkldnnOp, size_t, const char**)
DROPPED(SetOnednnOp, size_t, const char**)
DROPPED(EnableMkldnnQuantizer)
QUERY(MkldnnQuantizerEnabled, false)
DROPPED(EnableLiteEngine, PD_PrecisionType, PD_Bool, size_t, const char**, size_t, const char**)
QUERY(LiteEngineEnabled, false)
DROPPED(SetTrtDynamicShapeInfo, size_t, const char**, size_t*, int32_t**, int32_t**, int32_t**, PD_Bool)
QUERY(TensorRtDynamicShapeEnabled, false)
DROPPED(EnableTunedTensorRtDynamicShape, const char*, PD_Bool)
QUERY(TunedTensorRtDynamicShape, false)
QUERY(TrtAllowBuildAtRuntime, false)
DROPPED(DisableTensorRtOPs, size_t, const char**)
DROPPED(EnableVarseqlen)
QUERY(TensorRtOssEnabled, false)
DROPPED(EnableTensorRtDla, int32_t)
QUERY(TensorRtDlaEnabled, false)
// clang-format on
