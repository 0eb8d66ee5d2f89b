#include "sampan/c_api.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "api/c/status.h"
#include "api/deadline.h"
#include "api/option_table.h"
#include "base/executor.h"
#include "base/shape.h"
#include "sampan/model.h"

struct SampanOptions {
  sampan::LoadOptions options;
};
struct SampanRunOptions {
  int threads = 0;
  double timeout = INFINITY;
  std::optional<std::uint64_t> seed = std::nullopt;
  std::atomic<bool> is_cancelled = false;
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

template <class Number>
void set_from_text(Number& number, std::string_view name, std::string_view value) {
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  require<InputError>(error == std::errc() && end == value.end(), name, " must be a number, not ", quote(value));
}

void set_from_text(std::optional<size_t>& number, std::string_view name, std::string_view value) {
  set_from_text(number.emplace(), name, value);
}

void set_from_text(bool& flag, std::string_view name, std::string_view value) {
  require<InputError>(value == "true" || value == "false", name, R"( must be "true" or "false", not )", quote(value));
  flag = value == "true";
}

void set_from_text(std::string& words, std::string_view, std::string_view value) { words = value; }
void set_from_text(std::filesystem::path& path, std::string_view, std::string_view value) { path = value; }
void set_from_text(std::vector<std::string>& names, std::string_view, std::string_view value) {
  names.emplace_back(value);
}

void set_option(LoadOptions& options, std::string_view name, std::string_view value) {
  const auto* option = std::ranges::find(option_table, name, &Option::name);
  require<InputError>(option != std::end(option_table), "there is no option ", quote(name));
  const auto set = [&](auto member) {
    auto setting = options.*member;  // a failure leaves the option as it was
    set_from_text(setting, name, value);
    options.*member = std::move(setting);
  };
  std::visit(set, option->member);
}

LoadOptions or_defaults(const SampanOptions* given) { return given != nullptr ? given->options : LoadOptions{}; }

SampanTensor to_c(DType dtype, const Shape& shape, const void* data) {
  return {static_cast<SampanElementType>(dtype), shape.size(), shape.data(), data};
}

void describe_to_c(const TensorInfo& info, const char** name, SampanTensor* tensor) {
  if (name != nullptr) *name = info.name.c_str();
  if (tensor != nullptr) *tensor = to_c(info.dtype, info.shape, nullptr);
}

Tensor from_c(const SampanTensor& given, const std::string& about) {
  std::underlying_type_t<SampanElementType> type = 0;
  std::memcpy(&type, &given.type, sizeof type);  // C may store a number that C++ may not load as this enum
  require<InputError>(std::cmp_less_equal(type, +SAMPAN_ELEMENT_FLOAT64), about, type, " is not an element type");
  require<InputError>(given.rank <= max_rank, about, "the rank ", given.rank, " is above the limit of ", max_rank);
  const std::span<const int64_t> sizes = array_at(given.shape, given.rank, about + "the shape");
  const Shape shape(sizes.begin(), sizes.end());
  if (element_count(shape) > 0) non_null(given.data, about + "the data");
  return Tensor::borrow(static_cast<DType>(type), shape, given.data);
}

std::vector<Tensor> from_c(const SampanTensor* given, size_t count, std::string_view role) {
  std::vector<Tensor> tensors;
  for (const SampanTensor& tensor : array_at(given, count, text(role, "s")))
    tensors.push_back(from_c(tensor, text(role, " ", tensors.size(), ": ")));
  return tensors;
}

}  // namespace

RunOptions for_one_run(const SampanRunOptions* given) {
  if (given == nullptr) return {};
  return {.should_stop = [given] { return given->is_cancelled.load(); },
          .deadline = deadline_after(given->timeout),
          .threads = given->threads,
          .seed = given->seed};
}

}  // namespace sampan

using namespace sampan;

const char* sampan_version() {
  return version().data();
}  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal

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

SampanStatus sampan_run_options_create(SampanRunOptions** options) {
  return create(options, [] { return 0; });
}

void sampan_run_options_destroy(SampanRunOptions* options) { delete options; }

SampanStatus sampan_run_options_set_threads(SampanRunOptions* options, int threads) {
  return as_status([&] { non_null(options, "options")->threads = thread_count(threads, [] { return 0; }); });
}

SampanStatus sampan_run_options_set_timeout(SampanRunOptions* options, double seconds) {
  return as_status([&] {
    require<InputError>(seconds >= 0, "a timeout must be a number of seconds, not ", seconds);
    non_null(options, "options")->timeout = seconds;
  });
}

SampanStatus sampan_run_options_set_seed(SampanRunOptions* options, uint64_t seed) {
  return as_status([&] { non_null(options, "options")->seed = seed; });
}

SampanStatus sampan_run_options_set_cancelled(SampanRunOptions* options, bool is_cancelled) {
  return as_status([&] { non_null(options, "options")->is_cancelled = is_cancelled; });
}

SampanStatus sampan_model_run(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                              SampanResult** result) {
  return sampan_model_run_with(model, inputs, input_count, nullptr, result);
}

SampanStatus sampan_model_run_with(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                                   const SampanRunOptions* options, SampanResult** result) {
  return create(result, [&] {
    return non_null(model, "model")->model.run(from_c(inputs, input_count, "input"), for_one_run(options));
  });
}

SampanStatus sampan_model_run_into(const SampanModel* model, const SampanTensor* inputs, size_t input_count,
                                   const SampanTensor* outputs, size_t output_count, const SampanRunOptions* options) {
  return as_status([&] {
    std::vector<Tensor> places = from_c(outputs, output_count, "output");
    non_null(model, "model")->model.run_into(from_c(inputs, input_count, "input"), places, for_one_run(options));
  });
}

SampanStatus sampan_model_trim(const SampanModel* model) {
  return as_status([&] { non_null(model, "model")->model.trim(); });
}

SampanStatus sampan_result_output(const SampanResult* result, size_t index, SampanTensor* tensor) {
  return as_status([&] {
    const Tensor& output = item_at(non_null(result, "result")->outputs, index);
    *non_null(tensor, "tensor") = to_c(output.dtype(), output.shape(), output.bytes());
  });
}

void sampan_result_destroy(SampanResult* result) { delete result; }
