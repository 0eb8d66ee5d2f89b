/* Paddle Inference's C API over Sampan, as of Paddle 3.2. Link sampan::paddle_c, which is libpaddle_inference_c.
 *
 * Each function does what its namesake in paddle_inference_api.h does. Where Paddle would end the process, the cause
 * goes to standard error and the function returns NULL, 0 or FALSE. After a failure to fill an input, the next run
 * fails too. Whatever is returned by a pointer that is not const is the caller's to destroy, except a tensor's
 * elements. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)
/* NOLINTBEGIN(modernize-use-using): this is C */

typedef int8_t PD_Bool;
#ifndef TRUE
#define TRUE 1
#define FALSE 0
#endif

typedef int32_t PD_PrecisionType;
enum { PD_PRECISION_FLOAT32, PD_PRECISION_INT8, PD_PRECISION_HALF };
typedef int32_t PD_PlaceType;
enum { PD_PLACE_UNK = -1, PD_PLACE_CPU, PD_PLACE_GPU, PD_PLACE_XPU };
/* These are not in the order of the C++ API's DataType. */
typedef int32_t PD_DataType;
enum { PD_DATA_UNK = -1, PD_DATA_FLOAT32, PD_DATA_INT32, PD_DATA_INT64, PD_DATA_UINT8, PD_DATA_INT8 };

typedef struct PD_Config PD_Config;
typedef struct PD_Predictor PD_Predictor;
typedef struct PD_Tensor PD_Tensor;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define SAMPAN_PD_ARRAY(Name, Element, member) \
  typedef struct Name {                        \
    size_t size;                               \
    Element* member;                           \
  } Name;                                      \
  void Name##Destroy(struct Name* array);

SAMPAN_PD_ARRAY(PD_Cstr, char, data) /* the size counts the final zero */
SAMPAN_PD_ARRAY(PD_OneDimArrayCstr, char*, data)
SAMPAN_PD_ARRAY(PD_OneDimArrayInt32, int32_t, data)
SAMPAN_PD_ARRAY(PD_OneDimArrayInt64, int64_t, data)
SAMPAN_PD_ARRAY(PD_OneDimArraySize, size_t, data)
SAMPAN_PD_ARRAY(PD_TwoDimArraySize, PD_OneDimArraySize*, data)

typedef struct PD_IOInfo {
  PD_Cstr* name;
  PD_OneDimArrayInt64* shape; /* a size that is not fixed is -1 */
  PD_DataType dtype;
} PD_IOInfo;
void PD_IOInfoDestroy(PD_IOInfo* info);
SAMPAN_PD_ARRAY(PD_IOInfos, PD_IOInfo*, io_info)

const char* PD_GetVersion(void);

/* The model. */
PD_Config* PD_ConfigCreate(void);
void PD_ConfigDestroy(PD_Config* config);
void PD_ConfigSetModel(PD_Config* config, const char* prog_file, const char* params_file);
void PD_ConfigSetModelDir(PD_Config* config, const char* model_dir);
void PD_ConfigSetProgFile(PD_Config* config, const char* path);
void PD_ConfigSetParamsFile(PD_Config* config, const char* path);
void PD_ConfigSetModelBuffer(PD_Config* config, const char* program, size_t program_size, const char* params,
                             size_t params_size);
const char* PD_ConfigGetModelDir(PD_Config* config);
const char* PD_ConfigGetProgFile(PD_Config* config);
const char* PD_ConfigGetParamsFile(PD_Config* config);
PD_Bool PD_ConfigModelFromMemory(PD_Config* config);
PD_Cstr* PD_ConfigSummary(PD_Config* config);

/* Switches that Sampan follows. */
void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config* config, int32_t count);
int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config* config);
void PD_ConfigSwitchIrOptim(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigIrOptim(PD_Config* config);
void PD_ConfigDeletePass(PD_Config* config, const char* pass);
void PD_ConfigAppendPass(PD_Config* config, const char* pass);
void PD_ConfigInsertPass(PD_Config* config, size_t index, const char* pass);
PD_OneDimArrayCstr* PD_ConfigAllPasses(PD_Config* config);
void PD_ConfigEnableMkldnnBfloat16(PD_Config* config);
void PD_ConfigEnableOnednnBfloat16(PD_Config* config);
PD_Bool PD_ConfigMkldnnBfloat16Enabled(PD_Config* config);
PD_Bool PD_ConfigOnednnBfloat16Enabled(PD_Config* config);
void PD_ConfigSetBfloat16Op(PD_Config* config, size_t count, const char** op_types);
void PD_ConfigEnableUseGpu(PD_Config* config, uint64_t pool_megabytes, int32_t device_id, PD_PrecisionType precision);
void PD_ConfigDisableGpu(PD_Config* config);
PD_Bool PD_ConfigUseGpu(PD_Config* config);
int32_t PD_ConfigGpuDeviceId(PD_Config* config);
int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config* config);

/* Switches that are never honoured, and so warn. Their getters say no. */
void PD_ConfigEnableTensorRtEngine(PD_Config* config, int64_t workspace_size, int32_t max_batch_size,
                                   int32_t min_subgraph_size, PD_PrecisionType precision, PD_Bool use_static,
                                   PD_Bool use_calib_mode);
PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config* config);
void PD_ConfigEnableXpu(PD_Config* config, int32_t l3_size, PD_Bool l3_locked, PD_Bool conv_autotune,
                        const char* conv_autotune_file, const char* encoder_precision, PD_Bool adaptive_seqlen,
                        PD_Bool multi_stream);
PD_Bool PD_ConfigUseXpu(PD_Config* config);
int32_t PD_ConfigXpuDeviceId(PD_Config* config);
void PD_ConfigEnableNpu(PD_Config* config, int32_t device_id);
PD_Bool PD_ConfigUseNpu(PD_Config* config);
int32_t PD_ConfigNpuDeviceId(PD_Config* config);
void PD_ConfigEnableCustomDevice(PD_Config* config, char* type, int32_t device_id);
PD_Bool PD_ConfigUseCustomDevice(PD_Config* config);
int32_t PD_ConfigCustomDeviceId(PD_Config* config);
char* PD_ConfigCustomDeviceType(PD_Config* config); /* for free() */
void PD_ConfigEnableONNXRuntime(PD_Config* config);
void PD_ConfigDisableONNXRuntime(PD_Config* config);
PD_Bool PD_ConfigONNXRuntimeEnabled(PD_Config* config);
void PD_ConfigCollectShapeRangeInfo(PD_Config* config, const char* path);
PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config* config);
const char* PD_ConfigShapeRangeInfoPath(PD_Config* config); /* for free() */
void PD_ConfigEnableProfile(PD_Config* config);
PD_Bool PD_ConfigProfileEnabled(PD_Config* config);

/* Hints that are remembered for their getters. */
void PD_ConfigEnableMKLDNN(PD_Config* config);
void PD_ConfigEnableONEDNN(PD_Config* config);
void PD_ConfigDisableMKLDNN(PD_Config* config);
void PD_ConfigDisableONEDNN(PD_Config* config);
PD_Bool PD_ConfigMkldnnEnabled(PD_Config* config);
PD_Bool PD_ConfigOnednnEnabled(PD_Config* config);
void PD_ConfigEnableMkldnnInt8(PD_Config* config);
void PD_ConfigEnableOnednnInt8(PD_Config* config);
PD_Bool PD_ConfigMkldnnInt8Enabled(PD_Config* config);
PD_Bool PD_ConfigOnednnInt8Enabled(PD_Config* config);
void PD_ConfigEnableMemoryOptim(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config* config);
void PD_ConfigEnableNewIR(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigNewIREnabled(PD_Config* config);
void PD_ConfigEnableNewExecutor(PD_Config* config, PD_Bool on);
PD_Bool PD_ConfigNewExecutorEnabled(PD_Config* config);
void PD_ConfigDisableGlogInfo(PD_Config* config);
PD_Bool PD_ConfigGlogInfoDisabled(PD_Config* config);
void PD_ConfigDisableFCPadding(PD_Config* config);
PD_Bool PD_ConfigUseFcPadding(PD_Config* config);
void PD_ConfigSetInvalid(PD_Config* config);
PD_Bool PD_ConfigIsValid(PD_Config* config);
void PD_ConfigEnableCudnn(PD_Config* config);
PD_Bool PD_ConfigCudnnEnabled(PD_Config* config);
void PD_ConfigEnableGpuMultiStream(PD_Config* config);
PD_Bool PD_ConfigThreadLocalStreamEnabled(PD_Config* config);

/* Hints that are dropped. Their getters say no. */
void PD_ConfigSetOptimCacheDir(PD_Config* config, const char* path);
void PD_ConfigUseOptimizedModel(PD_Config* config, PD_Bool on);
void PD_ConfigSwitchIrDebug(PD_Config* config, PD_Bool on);
void PD_ConfigPartiallyRelease(PD_Config* config);
void PD_ConfigSetExecStream(PD_Config* config, void* stream);
void PD_ConfigEnableORTOptimization(PD_Config* config);
float PD_ConfigFractionOfGpuMemoryForPool(PD_Config* config);
void PD_ConfigSetMkldnnCacheCapacity(PD_Config* config, int32_t capacity);
void PD_ConfigSetOnednnCacheCapacity(PD_Config* config, int32_t capacity);
void PD_ConfigSetMkldnnOp(PD_Config* config, size_t count, const char** op_types);
void PD_ConfigSetOnednnOp(PD_Config* config, size_t count, const char** op_types);
void PD_ConfigEnableMkldnnQuantizer(PD_Config* config);
PD_Bool PD_ConfigMkldnnQuantizerEnabled(PD_Config* config);
void PD_ConfigEnableLiteEngine(PD_Config* config, PD_PrecisionType precision, PD_Bool zero_copy, size_t pass_count,
                               const char** passes, size_t op_count, const char** op_types);
PD_Bool PD_ConfigLiteEngineEnabled(PD_Config* config);
void PD_ConfigSetTrtDynamicShapeInfo(PD_Config* config, size_t count, const char** names, size_t* ranks,
                                     int32_t** least, int32_t** most, int32_t** usual, PD_Bool disable_plugin_fp16);
PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config* config);
void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config* config, const char* path, PD_Bool allow_build_at_runtime);
PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config* config);
PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config* config);
void PD_ConfigDisableTensorRtOPs(PD_Config* config, size_t count, const char** op_types);
void PD_ConfigEnableVarseqlen(PD_Config* config);
PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config* config);
void PD_ConfigEnableTensorRtDla(PD_Config* config, int32_t core);
PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config* config);

/* As in Paddle 2.5 and later, the config stays the caller's. */
PD_Predictor* PD_PredictorCreate(PD_Config* config);
PD_Predictor* PD_PredictorClone(PD_Predictor* predictor);
void PD_PredictorDestroy(PD_Predictor* predictor);
size_t PD_PredictorGetInputNum(PD_Predictor* predictor);
size_t PD_PredictorGetOutputNum(PD_Predictor* predictor);
PD_OneDimArrayCstr* PD_PredictorGetInputNames(PD_Predictor* predictor);
PD_OneDimArrayCstr* PD_PredictorGetOutputNames(PD_Predictor* predictor);
PD_IOInfos* PD_PredictorGetInputInfos(PD_Predictor* predictor);
PD_IOInfos* PD_PredictorGetOutputInfos(PD_Predictor* predictor);
PD_Tensor* PD_PredictorGetInputHandle(PD_Predictor* predictor, const char* name);
PD_Tensor* PD_PredictorGetOutputHandle(PD_Predictor* predictor, const char* name);
PD_Bool PD_PredictorRun(PD_Predictor* predictor);
void PD_PredictorClearIntermediateTensor(PD_Predictor* predictor);
uint64_t PD_PredictorTryShrinkMemory(PD_Predictor* predictor);

/* A handle may outlive its predictor. */
void PD_TensorDestroy(PD_Tensor* tensor);
void PD_TensorReshape(PD_Tensor* tensor, size_t rank, int32_t* shape);
PD_OneDimArrayInt32* PD_TensorGetShape(PD_Tensor* tensor);
const char* PD_TensorGetName(PD_Tensor* tensor);
PD_DataType PD_TensorGetDataType(PD_Tensor* tensor);
void PD_TensorSetLod(PD_Tensor* tensor, PD_TwoDimArraySize* levels);
PD_TwoDimArraySize* PD_TensorGetLod(PD_Tensor* tensor);

#define SAMPAN_PD_ELEMENTS(Name, Element)                                     \
  void PD_TensorCopyFromCpu##Name(PD_Tensor* tensor, const Element* data);    \
  void PD_TensorCopyToCpu##Name(PD_Tensor* tensor, Element* data);            \
  Element* PD_TensorMutableData##Name(PD_Tensor* tensor, PD_PlaceType place); \
  Element* PD_TensorData##Name(PD_Tensor* tensor, PD_PlaceType* place, int32_t* size);

SAMPAN_PD_ELEMENTS(Float, float)
SAMPAN_PD_ELEMENTS(Int64, int64_t)
SAMPAN_PD_ELEMENTS(Int32, int32_t)
SAMPAN_PD_ELEMENTS(Uint8, uint8_t)
SAMPAN_PD_ELEMENTS(Int8, int8_t)

#undef SAMPAN_PD_ARRAY
#undef SAMPAN_PD_ELEMENTS
/* NOLINTEND(bugprone-macro-parentheses) */
/* NOLINTEND(modernize-use-using) */
#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
