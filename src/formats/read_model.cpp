#include "formats/read_model.h"

#include <set>

#include "formats/apply_choices.h"
#include "formats/blame.h"
#include "formats/onnx/import.h"
#include "formats/onnx/node_order.h"
#include "formats/paddle/import.h"
#include "formats/paddle/layout.h"
#include "formats/paddle/quantized_weights.h"
#include "formats/paddle/readers.h"

namespace sampan::formats {
namespace {

namespace fs = std::filesystem;

/// The longest message that protobuf allows.
constexpr std::uint64_t max_program_size = std::uint64_t{1} << 31U;

paddle::ProgramDesc read_program(const ModelFile& file) {
  ByteStream stream = file.open();
  require<ModelError>(stream.size() <= max_program_size, "the file is too large to be a program");
  const std::string bytes = stream.read_string(stream.size());
  if (paddle::looks_like_pir(bytes)) return paddle::read_pir(bytes);
  require<ModelError>(paddle::looks_like_legacy(bytes),
                      "the file is not a Paddle program in either format, nor an ONNX model");
  return paddle::read_legacy(bytes);
}

/// `path` is empty for a file in memory.
StoredModel read_paddle(const ModelFile& file, const fs::path& path, const Choices& choices,
                        const std::function<paddle::ParameterFiles(const paddle::ProgramDesc&)>& parameter_files) {
  const paddle::ProgramDesc program = blaming(file.name(), [&] {
    paddle::ProgramDesc read = read_program(file);
    apply_choices(read, choices);
    paddle::prune(read);
    paddle::spell_out_quantized_weights(read);
    paddle::require_supported_ops(read);
    paddle::require_known_attributes(read);
    return read;
  });
  const paddle::ParameterFiles files = parameter_files(program);
  paddle::Parameters parameters = paddle::read_parameters(program, files);
  const auto* combined = std::get_if<ModelFile>(&files);
  return {.graph = blaming(file.name(), [&] { return paddle::import_program(program, std::move(parameters)); }),
          .weight_files = combined != nullptr ? std::vector{*combined} : std::get<std::vector<ModelFile>>(files),
          .program = path,
          .is_paddle = true};
}

/// An ONNX file starts with its IR version, an integer in field 1. No Paddle program does.
bool is_onnx(const ModelFile& file) {
  return blaming(file.name(), [&] { return file.open().peek(1) == "\x08"; });
}

bool is_onnx(const fs::path& file) { return file.extension() == ".onnx" || is_onnx(ModelFile(file)); }

/// `path` is empty for a file in memory.
StoredModel read_onnx(const ModelFile& file, const fs::path& path, const Choices& choices) {
  return blaming(file.name(), [&] {
    ByteStream stream = file.open();
    onnx::ModelProto model = onnx::read_model_proto(stream);
    apply_choices(model.graph, choices);
    onnx::order_nodes(model);
    OpenedFiles external;  // NOLINT(misc-const-correctness): importing fills it
    StoredModel stored{onnx::import_model(model, path), std::move(model.metadata), {file}, path};
    std::set<std::string_view> initialized;
    for (const onnx::TensorProto& initializer : model.graph.initializers) initialized.insert(initializer.name);
    for (const onnx::ValueInfoProto& input : model.graph.inputs) {
      if (initialized.contains(input.name)) stored.initializer_inputs.push_back(input.name);
    }
    for (const fs::path& data : std::set(external.paths().begin(), external.paths().end())) {
      stored.weight_files.emplace_back(data);
    }
    return stored;
  });
}

}  // namespace

StoredModel read_model(const fs::path& path, const Choices& choices) {
  const fs::path file = blaming(quote(path.string()), [&] { return paddle::find_program(path); });
  if (is_onnx(file)) return read_onnx(ModelFile(file), file, choices);
  return read_paddle(ModelFile(file), file, choices, [&](const paddle::ProgramDesc& program) {
    return blaming(quote(file.string()), [&] { return paddle::find_parameters(file, program); });
  });
}

StoredModel read_model(const fs::path& program, const fs::path& parameters, const Choices& choices) {
  if (is_onnx(program)) {
    require<ModelError>(parameters.empty(), quote(program.string()), ": an ONNX model takes no parameter file");
    return read_onnx(ModelFile(program), program, choices);
  }
  return read_paddle(ModelFile(program), program, choices, [&](const paddle::ProgramDesc& read) {
    require<ModelError>(!parameters.empty() || read.parameters.empty(), quote(program.string()), ": the model has ",
                        read.parameters.size(), " parameters, but no parameter file was given");
    return ModelFile(parameters);
  });
}

StoredModel read_model(std::span<const std::byte> program, std::span<const std::byte> parameters,
                       const Choices& choices) {
  const ModelFile file("the program in memory", program);
  if (is_onnx(file)) {
    require<ModelError>(parameters.empty(), file.name(), ": an ONNX model takes no parameters beside it");
    return read_onnx(file, {}, choices);
  }
  return read_paddle(file, {}, choices,
                     [&](const paddle::ProgramDesc&) { return ModelFile("the parameters in memory", parameters); });
}

}  // namespace sampan::formats
