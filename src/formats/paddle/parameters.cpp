#include "formats/paddle/parameters.h"

#include <algorithm>

#include "base/elements.h"
#include "base/weights.h"
#include "formats/blame.h"
#include "formats/paddle/readers.h"

namespace sampan::formats::paddle {
namespace {

constexpr std::uint32_t max_description_size = 1024;

/// Reads up to the first element.
Variable read_header(ByteStream& stream) {
  const auto require_sound = [](bool sound) {
    require<ModelError>(sound, "this is not a Paddle tensor: the file is damaged or of another kind");
  };
  require_sound(stream.read_number<std::uint32_t>() == 0);
  for (auto levels = stream.read_number<std::uint64_t>(); levels > 0; --levels) {
    stream.skip(stream.read_number<std::uint64_t>());  // sequence offsets, which mean nothing for a weight
  }
  require_sound(stream.read_number<std::uint32_t>() == 0);
  const auto size = stream.read_number<std::uint32_t>();
  require_sound(size > 0 && size <= max_description_size);
  return read_tensor_description(stream.read_string(size));
}

/// Quantizing tools change the dtype and the rank of a record but not its declaration, so only the count must agree.
std::optional<Tensor> read_record(ByteStream& stream, const Variable& declared, bool is_used) {
  require<UnsupportedError>(declared.kind == Variable::Kind::tensor, "only plain tensors are supported");
  const Variable stored = read_header(stream);
  if (!stored.dtype) fail<UnsupportedError>("its element type is not supported");
  const int64_t count = element_count(stored.shape);
  const bool has_fixed_shape = std::ranges::none_of(declared.shape, [](int64_t size) { return size < 0; });
  require<ModelError>(!has_fixed_shape || count == element_count(declared.shape), "the program declares shape ",
                      declared.shape, ", but the file holds ", stored.shape, "; is it from another model?");
  const std::uint64_t size = count * size_of(*stored.dtype);
  if (!is_used) {
    stream.skip(size);
    return std::nullopt;
  }
  stream.require_remaining(size);
  Tensor tensor = allocate_weights(*stored.dtype, stored.shape);
  stream.read({tensor.bytes(), size});
  const bool is_compressed = tensor.dtype() == DType::float16 && declared.dtype == DType::float32;
  return is_compressed ? converted(tensor, DType::float32) : tensor;
}

void read_file(const ModelFile& file, const ProgramDesc& program, std::span<const VariableId> held,
               const std::vector<bool>& used, Parameters& parameters) {
  if (held.empty() && file.is_missing_or_empty()) return;
  ByteStream stream = file.open();
  for (size_t i = 0; i < held.size(); ++i) {
    require<ModelError>(stream.remaining() > 0, "the file ends after ", i, " of the program's ", held.size(),
                        " parameters; it is cut short or from another model");
    const Variable& declared = program.variables[held[i]];
    std::optional<Tensor> tensor =
        blaming("parameter " + quote(declared.name), [&] { return read_record(stream, declared, used[held[i]]); });
    if (tensor) parameters.emplace_back(held[i], std::move(*tensor));
  }
  require<ModelError>(stream.remaining() == 0, stream.remaining(), " bytes are left after the program's ", held.size(),
                      " parameters; is the file from another model?");
}

}  // namespace

Parameters read_parameters(const ProgramDesc& program, const ParameterFiles& files) {
  const std::vector<bool> used = used_variables(program);
  Parameters parameters;
  const auto read = [&](const ModelFile& file, std::span<const VariableId> held) {
    blaming(file.name(), [&] { read_file(file, program, held, used, parameters); });
  };
  if (const auto* separate = std::get_if<std::vector<ModelFile>>(&files)) {
    for (size_t i = 0; i < separate->size(); ++i) read((*separate)[i], std::span(program.parameters).subspan(i, 1));
  } else {
    read(std::get<ModelFile>(files), program.parameters);
  }
  return parameters;
}

}  // namespace sampan::formats::paddle
