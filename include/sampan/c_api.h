// Sampan for C, and for languages that call C. Link sampan::c, which is libsampan-c.so.
//
// No exception crosses this interface. A call that fails returns its status, sets the handle that it would have made
// to null, and leaves a message for `sampan_last_error`. Strings are terminated. The destroy functions accept null.
#ifndef SAMPAN_C_API_H
#define SAMPAN_C_API_H

#include "plugin.h"  // for SampanElementType and SAMPAN_UNKNOWN_SIZE

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// NOLINTBEGIN(modernize-use-using)

typedef enum SampanStatus {
  SAMPAN_OK = 0,
  SAMPAN_MODEL_ERROR = 1,        ///< a model file is missing, damaged or inconsistent
  SAMPAN_UNSUPPORTED_ERROR = 2,  ///< the model uses something that Sampan does not implement
  SAMPAN_INPUT_ERROR = 3,        ///< an argument, option or input does not fit; the model stays usable
  SAMPAN_DEVICE_ERROR = 4,       ///< the device is unknown, unavailable or out of memory
  SAMPAN_OTHER_ERROR = 5,
  SAMPAN_CANCELLED = 6  ///< the run timed out or was cancelled; the model stays usable
} SampanStatus;

typedef struct SampanOptions SampanOptions;
typedef struct SampanRunOptions SampanRunOptions;
/// Immutable: any number of threads may run it at once.
typedef struct SampanModel SampanModel;
/// The outputs of one run. They may outlive the model.
typedef struct SampanResult SampanResult;

/// A dense, row-major array in host memory. It owns nothing.
typedef struct SampanTensor {
  SampanElementType type;
  size_t rank;
  const int64_t* shape;
  const void* data;
} SampanTensor;

// NOLINTEND(modernize-use-using)

const char* sampan_version(void);
/// The message of this thread's latest failure. It is valid until the next one.
const char* sampan_last_error(void);

SampanStatus sampan_options_create(SampanOptions** options);
void sampan_options_destroy(SampanOptions* options);
/// Sets a load option of docs/running.md by its name, or adds one name to an option that is a list. Numbers are
/// decimal, and truth values are "true" and "false".
SampanStatus sampan_options_set(SampanOptions* options, const char* name, const char* value);
/// Makes an input take uint8 [N, H, W, C], from which the model computes (pixel - mean) * scale. `mean` and `scale`
/// have `count` numbers each: one, or one for each channel. A null `input` is the only float input of rank 4.
SampanStatus sampan_options_add_picture(SampanOptions* options, const char* input, const float* mean,
                                        const float* scale, size_t count, bool swap_red_blue);
/// Replaces an output, after a softmax if asked, by its argmax and max. A null `output` is the only float one.
SampanStatus sampan_options_add_argmax(SampanOptions* options, const char* output, int axis, bool softmax);

/// Loads a folder, a program file, a path prefix or an ONNX file. `parameters` and `options` may be null.
SampanStatus sampan_model_load(const char* path, const char* parameters, const SampanOptions* options,
                               SampanModel** model);
/// Loads the contents of those files. They are not needed afterwards.
SampanStatus sampan_model_load_memory(const void* program, size_t program_size, const void* parameters,
                                      size_t parameters_size, const SampanOptions* options, SampanModel** model);
void sampan_model_destroy(SampanModel* model);

/// 0 for a null model.
size_t sampan_model_input_count(const SampanModel* model);
size_t sampan_model_output_count(const SampanModel* model);
/// The name and a tensor without data, either of which may be null. They last as long as the model. A size that is not
/// fixed is SAMPAN_UNKNOWN_SIZE.
SampanStatus sampan_model_input(const SampanModel* model, size_t index, const char** name, SampanTensor* tensor);
SampanStatus sampan_model_output(const SampanModel* model, size_t index, const char** name, SampanTensor* tensor);

/// Any number of runs may share one set of run options. Only `set_cancelled` may be called while they do.
SampanStatus sampan_run_options_create(SampanRunOptions** options);
void sampan_run_options_destroy(SampanRunOptions* options);
/// 0, the default, is the number that the model was loaded with.
SampanStatus sampan_run_options_set_threads(SampanRunOptions* options, int threads);
/// Each run ends with SAMPAN_CANCELLED this long after it began. The default is infinity.
SampanStatus sampan_run_options_set_timeout(SampanRunOptions* options, double seconds);
/// While this is true, every run with these options ends with SAMPAN_CANCELLED. Any thread may call it.
SampanStatus sampan_run_options_set_cancelled(SampanRunOptions* options, bool is_cancelled);

/// Takes the inputs in the model's order, and only reads them.
SampanStatus sampan_model_run(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                              SampanResult** result);
/// The same, with `options`, which may be null.
SampanStatus sampan_model_run_with(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                                   const SampanRunOptions* options, SampanResult** result);
/// Writes to the data of `outputs`. They must have the types and shapes of the results, and overlap no other tensor.
SampanStatus sampan_model_run_into(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                                   const SampanTensor* outputs, size_t output_count, const SampanRunOptions* options);
/// Frees the scratch memory that no run is using.
SampanStatus sampan_model_trim(const SampanModel* model);

/// The tensor lasts as long as the result.
SampanStatus sampan_result_output(const SampanResult* result, size_t index, SampanTensor* tensor);
void sampan_result_destroy(SampanResult* result);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // SAMPAN_C_API_H
