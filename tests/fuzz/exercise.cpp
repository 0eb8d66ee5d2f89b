#include "fuzz/exercise.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "base/elements.h"
#include "formats/paddle/readers.h"
#include "fuzz/random.h"
#include "fuzz/tree.h"
#include "sampan/model.h"

namespace sampan::fuzz {
namespace {

// A large model is sound but slow, and would only starve the search.
constexpr double max_given_elements = 1 << 15;
constexpr double max_output_elements = 1 << 18;
constexpr double unallocatable_elements = 1 << 26;
constexpr size_t max_scratch = 2 << 20;
constexpr int max_kernels = 500;

void demand(bool condition, std::string_view promise, std::string_view detail) {
  if (condition) return;
  std::fprintf(stderr, "SUMMARY: %s: %s\n", std::string(promise).c_str(), quote(detail).c_str());
  std::abort();
}

void demand_plain_text(std::string message) {
  std::ranges::replace(message, '\n', ' ');
  demand(quote(message) == '"' + message + '"', "a name from the file is not escaped", message);
}

double count_of(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count;
}

Tensor random_tensor(DType dtype, const Shape& shape, Random& random) {
  const bool has_extremes = random.one_in(5);
  const int64_t top = 1 + random.below(4);
  const int64_t bottom = random.below(3) - 1;
  Tensor tensor(dtype, shape);
  with_number_type(dtype, [&]<class Number>(Number) {
    std::vector<Number> values(tensor.size());
    for (Number& value : values) {
      const bool is_extreme = has_extremes && random.one_in(3);
      if constexpr (std::is_integral_v<Number>) {
        value = is_extreme ? random.extreme_integer() : bottom + random.below(top + 1);
      } else {
        value = is_extreme ? random.extreme_real() : static_cast<double>(bottom + random.below(top * 16)) / 8;
      }
    }
    store(values, tensor);
  });
  return tensor;
}

/// Open sizes are mostly one and the same, since ops often need them equal, or else among the `hints`.
std::optional<std::vector<Tensor>> random_tensors(const std::vector<TensorInfo>& infos, const Shape& hints,
                                                  Random& random) {
  constexpr std::array<int64_t, 10> sizes{0, 1, 1, 2, 3, 4, 5, 8, 9, 17};
  const int64_t usual = random.pick(sizes);
  const bool varies = random.one_in(4);
  std::vector<Tensor> tensors;
  for (const TensorInfo& info : infos) {
    Shape shape = info.shape;
    for (int64_t& size : shape) {
      if (size < 0)
        size = !hints.empty() && random.one_in(2) ? random.pick(hints) : varies ? random.pick(sizes) : usual;
    }
    if (count_of(shape) > max_given_elements) return std::nullopt;
    try {
      tensors.push_back(random_tensor(info.dtype, shape, random));
    } catch (const OperandError&) {
      return std::nullopt;  // empty, but with other sizes that no tensor may have
    }
  }
  return tensors;
}

LoadOptions random_options(Random& random) {
  return {.device = random.one_in(4) ? "reference" : "cpu",
          .threads = random.one_in(16) ? 2 : 1,
          .precision = random.one_in(16) ? "bf16" : "fp32",
          .optimize = !random.one_in(8),
          .memory_limit = max_scratch};
}

std::optional<Model> load(std::string_view program, std::string_view parameters, Random& random) {
  try {
    return Model::load_memory(std::as_bytes(std::span(program)), std::as_bytes(std::span(parameters)),
                              random_options(random));
  } catch (const ModelError& error) {
    demand_plain_text(error.what());
    return std::nullopt;
  }
}

void demand_declared_types(const Model& model, const std::vector<Tensor>& outputs) {
  const auto fits = [](int64_t size, int64_t declared) { return declared < 0 || size == declared; };
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& info = model.outputs().at(i);
    demand(outputs[i].dtype() == info.dtype && std::ranges::equal(outputs[i].shape(), info.shape, fits),
           "an output is not as declared", text(outputs[i].shape(), " for ", info.shape));
  }
}

/// An error about sizes names those that would have fitted.
Shape small_numbers_in(const char* message) {
  Shape numbers;
  for (char* end = nullptr; *(message += std::strcspn(message, "123456789")) != 0; message = end) {
    if (const int64_t number = std::strtoll(message, &end, 10); number <= 256) numbers.push_back(number);
  }
  return numbers;
}

bool run(const Model& model, Shape& hints, Random& random) {
  const auto inputs = random_tensors(model.inputs(), hints, random);
  if (!inputs) return false;
  int kernels = 0;
  std::vector<ProfileEntry> profile;
  const RunOptions options{[&] { return ++kernels > max_kernels; }, random.one_in(8) ? &profile : nullptr};
  try {
    const std::vector<Tensor> outputs = model.run(*inputs, options);
    demand_declared_types(model, outputs);
    if (random.one_in(16)) model.vjp(*inputs, outputs, std::nullopt, options);
    return true;
  } catch (const Error& error) {
    demand(dynamic_cast<const OperandError*>(&error) == nullptr, "an internal error escaped", error.what());
    demand_plain_text(error.what());
    hints = small_numbers_in(error.what());
    return false;
  }
}

bool is_slow(const TensorInfo& output) {
  const double count = std::abs(count_of(output.shape));
  return count > max_output_elements && count < unallocatable_elements;
}

Random random_from(std::string_view program, std::string_view parameters) {
  return Random(std::hash<std::string_view>()(program) ^ std::hash<std::string_view>()(parameters));
}

int64_t code_of(DType dtype) {
  int64_t code = 0;
  while (formats::paddle::dtype_of_code(code) != dtype) ++code;
  return code;
}

}  // namespace

Outcome exercise(std::string_view program, std::string_view parameters) {
  Random random = random_from(program, parameters);
  const std::optional<Model> model = load(program, parameters, random);
  if (!model) return Outcome::refused;
  if (std::ranges::any_of(model->outputs(), is_slow)) return Outcome::loaded;
  if (random.one_in(4)) demand_plain_text(model->text());
  // A second run meets what the first has cached.
  Shape hints;
  int runs = 0;
  for (int attempt = 0; attempt < 6 && runs < 2; ++attempt) runs += run(*model, hints, random) ? 1 : 0;
  return runs > 0 ? Outcome::ran : Outcome::loaded;
}

std::string parameters_for(std::string_view program) {
  using namespace formats::paddle;
  Random random = random_from(program, "");
  std::string file;
  try {
    const ProgramDesc read = looks_like_pir(program) ? read_pir(program) : read_legacy(program);
    for (const VariableId id : read.parameters) {
      const Variable& declared = read.variables[id];
      const DType dtype = declared.dtype.value_or(DType::float32);
      const auto tensors = random_tensors({{"", dtype, declared.shape}}, {}, random);
      if (!tensors) return "";
      const Tensor& tensor = tensors->front();
      const std::string_view data(reinterpret_cast<const char*>(tensor.bytes()), tensor.byte_size());
      file += parameter_record(code_of(dtype), tensor.shape(), data);
    }
  } catch (const Error&) {
    return "";
  }
  return file;
}

}  // namespace sampan::fuzz
