#include "sampan/c_api.h"

#include <charconv>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/shape.h"
#include "sampan/model.h"

struct SampanOptions {
  sampan::LoadOptions options;
};
struct SampanModel {
  sampan::Model model;
};
struct SampanResult {
  std::vector<sampan::Tensor> outputs;
};

namespace sampan {
namespace {

static_assert(SAMPAN_ELEMENT_FLOAT64 == static_cast<int>(DType::float64), "the two lists have one order");

thread_local std::string last_error_text;
thread_local const char* last_error = "";

SampanStatus failed(SampanStatus status, const char* message) noexcept {
  try {
    last_error = last_error_text.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

template <class Work>
SampanStatus as_status(Work work) noexcept {
  try {
    work();
    return SAMPAN_OK;
  } catch (const UnsupportedError& error) {
    return failed(SAMPAN_UNSUPPORTED_ERROR, error.what());
  } catch (const ModelError& error) {
    return failed(SAMPAN_MODEL_ERROR, error.what());
  } catch (const InputError& error) {
    return failed(SAMPAN_INPUT_ERROR, error.what());
  } catch (const OperandError& error) {
    return failed(SAMPAN_INPUT_ERROR, error.what());
  } catch (const DeviceError& error) {
    return failed(SAMPAN_DEVICE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return failed(SAMPAN_DEVICE_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return failed(SAMPAN_OTHER_ERROR, error.what());
  } catch (...) {
    return failed(SAMPAN_OTHER_ERROR, "an unknown exception was thrown");
  }
}

template <class T>
T* non_null(T* pointer, std::string_view role) {
  require<InputError>(pointer != nullptr, role, " is null");
  return pointer;
}

template <class T>
std::span<const T> array_at(const T* first, size_t count, std::string_view role) {
  return {count > 0 ? non_null(first, role) : first, count};
}

template <class Handle, class Make>
SampanStatus create(Handle** handle, Make make) noexcept {
  return as_status([&] {
    *non_null(handle, "the place for the new handle") = nullptr;
    *handle = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): as_status handles it
  });
}

template <class Number>
Number parse_number(std::string_view name, std::string_view value) {
  Number number{};
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  require<InputError>(error == std::errc() && end == value.end(), name, " must be a number, not ", quote(value));
  return number;
}

bool parse_flag(std::string_view name, std::string_view value) {
  require<InputError>(value == "true" || value == "false", name, R"( must be "true" or "false", not )", quote(value));
  return value == "true";
}

void set_option(LoadOptions& options, std::string_view name, std::string_view value) {
  if (name == "device") {
    options.device = value;
  } else if (name == "threads") {
    options.threads = parse_number<int>(name, value);
  } else if (name == "precision") {
    options.precision = value;
  } else if (name == "calibration") {
    options.calibration = value;
  } else if (name == "optimize") {
    options.optimize = parse_flag(name, value);
  } else if (name == "fallback") {
    options.fallback = parse_flag(name, value);
  } else if (name == "memory_limit") {
    options.memory_limit = parse_number<size_t>(name, value);
  } else if (name == "disable") {
    options.disable.emplace_back(value);
  } else if (name == "bfloat16_op_types") {
    options.bfloat16_op_types.emplace_back(value);
  } else if (name == "outputs") {
    options.outputs.emplace_back(value);
  } else {
    fail<InputError>("there is no option ", quote(name));
  }
}

LoadOptions or_defaults(const SampanOptions* given) { return given != nullptr ? given->options : LoadOptions{}; }

template <class T>
const T& item_at(const std::vector<T>& items, size_t index) {
  require<InputError>(index < items.size(), "index ", index, " is out of range; the count is ", items.size());
  return items[index];
}

SampanTensor to_c(DType dtype, const Shape& shape, const void* data) {
  return {static_cast<SampanElementType>(dtype), shape.size(), shape.data(), data};
}

void describe_to_c(const TensorInfo& info, const char** name, SampanTensor* tensor) {
  if (name != nullptr) *name = info.name.c_str();
  if (tensor != nullptr) *tensor = to_c(info.dtype, info.shape, nullptr);
}

Tensor from_c(const SampanTensor& given, size_t index) {
  const std::string about = text("input ", index, ": ");
  std::underlying_type_t<SampanElementType> type = 0;
  std::memcpy(&type, &given.type, sizeof type);  // C may store a number that C++ may not load as this enum
  require<InputError>(std::cmp_less_equal(type, +SAMPAN_ELEMENT_FLOAT64), about, type, " is not an element type");
  require<InputError>(given.rank <= max_rank, about, "the rank ", given.rank, " is above the limit of ", max_rank);
  const std::span<const int64_t> sizes = array_at(given.shape, given.rank, about + "the shape");
  const Shape shape(sizes.begin(), sizes.end());
  if (element_count(shape) > 0) non_null(given.data, about + "the data");
  return Tensor::borrow(static_cast<DType>(type), shape, given.data);
}

}  // namespace
}  // namespace sampan

using namespace sampan;

const char* sampan_version() {
  return version().data();
}  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal

const char* sampan_last_error() { return last_error; }

SampanStatus sampan_options_create(SampanOptions** options) {
  return create(options, [] { return LoadOptions{}; });
}

void sampan_options_destroy(SampanOptions* options) { delete options; }

SampanStatus sampan_options_set(SampanOptions* options, const char* name, const char* value) {
  return as_status(
      [&] { set_option(non_null(options, "options")->options, non_null(name, "name"), non_null(value, "value")); });
}

SampanStatus sampan_options_add_picture(SampanOptions* options, const char* input, const float* mean,
                                        const float* scale, size_t count, bool swap_red_blue) {
  return as_status([&] {
    const std::span<const float> means = array_at(mean, count, "mean");
    const std::span<const float> scales = array_at(scale, count, "scale");
    non_null(options, "options")
        ->options.pictures.push_back({{means.begin(), means.end()},
                                      {scales.begin(), scales.end()},
                                      swap_red_blue,
                                      input != nullptr ? input : ""});
  });
}

SampanStatus sampan_options_add_argmax(SampanOptions* options, const char* output, int axis, bool softmax) {
  return as_status([&] {
    non_null(options, "options")->options.argmax.push_back({output != nullptr ? output : "", axis, softmax});
  });
}

SampanStatus sampan_model_load(const char* path, const char* parameters, const SampanOptions* options,
                               SampanModel** model) {
  return create(model, [&] {
    non_null(path, "path");
    return parameters != nullptr ? Model::load_files(path, parameters, or_defaults(options))
                                 : Model::load(path, or_defaults(options));
  });
}

SampanStatus sampan_model_load_memory(const void* program, size_t program_size, const void* parameters,
                                      size_t parameters_size, const SampanOptions* options, SampanModel** model) {
  return create(model, [&] {
    return Model::load_memory(array_at(static_cast<const std::byte*>(program), program_size, "program"),
                              array_at(static_cast<const std::byte*>(parameters), parameters_size, "parameters"),
                              or_defaults(options));
  });
}

void sampan_model_destroy(SampanModel* model) { delete model; }

size_t sampan_model_input_count(const SampanModel* model) {
  return model != nullptr ? model->model.inputs().size() : 0;
}

size_t sampan_model_output_count(const SampanModel* model) {
  return model != nullptr ? model->model.outputs().size() : 0;
}

SampanStatus sampan_model_input(const SampanModel* model, size_t index, const char** name, SampanTensor* tensor) {
  return as_status([&] { describe_to_c(item_at(non_null(model, "model")->model.inputs(), index), name, tensor); });
}

SampanStatus sampan_model_output(const SampanModel* model, size_t index, const char** name, SampanTensor* tensor) {
  return as_status([&] { describe_to_c(item_at(non_null(model, "model")->model.outputs(), index), name, tensor); });
}

SampanStatus sampan_model_run(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                              SampanResult** result) {
  return create(result, [&] {
    std::vector<Tensor> tensors;
    for (const SampanTensor& input : array_at(inputs, input_count, "inputs"))
      tensors.push_back(from_c(input, tensors.size()));
    return non_null(model, "model")->model.run(tensors);
  });
}

SampanStatus sampan_result_output(const SampanResult* result, size_t index, SampanTensor* tensor) {
  return as_status([&] {
    const Tensor& output = item_at(non_null(result, "result")->outputs, index);
    *non_null(tensor, "tensor") = to_c(output.dtype(), output.shape(), output.bytes());
  });
}

void sampan_result_destroy(SampanResult* result) { delete result; }
