#include "formats/onnx/tensors.h"

#include <algorithm>
#include <charconv>

#include "base/elements.h"
#include "formats/blame.h"
#include "formats/model_file.h"

namespace sampan::formats::onnx {
namespace {

namespace fs = std::filesystem;

/// By their numbers. Those that we have bear the names of our dtypes.
constexpr std::array element_type_names{
    "undefined", "float32",    "uint8",      "int8",         "uint16",         "int16",      "int32",
    "int64",     "string",     "bool",       "float16",      "float64",        "uint32",     "uint64",
    "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
    "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2",
};

std::optional<std::uint64_t> number_in(const Entries& entries, const std::string& key) {
  const auto found = entries.find(key);
  if (found == entries.end()) return std::nullopt;
  const std::string& digits = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  require<ModelError>(error == std::errc() && end == digits.data() + digits.size(), "the ", key, " ", quote(digits),
                      " is not a number of bytes");
  return number;
}

/// `path` with its links followed.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path.empty() ? "." : path, error);
  require<ModelError>(!error, "cannot be read: ", error.message());
  return real;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Whether `real` is a blob of the store that the repositories of a hub's cache share, and the model is in that cache:
/// CACHE/blobs/xx/HASH and CACHE/REPOSITORY/snapshots/...
bool is_shared_blob(const fs::path& real, const fs::path& model_folder) {
  const fs::path store = real.parent_path().parent_path();
  const fs::path inside = model_folder.lexically_relative(store.parent_path());
  return store.filename() == "blobs" && lies_in(model_folder, store.parent_path()) &&
         std::ranges::distance(inside) > 2 && *std::next(inside.begin()) == "snapshots" &&
         kind_of(store / ".huggingface-shared-blobs") != PathKind::missing;
}

/// A link may lead out of the model's folder only as in a hub's cache: to where the model file itself really lies, or
/// its link first leads, or to the cache's shared store.
void require_confined(const fs::path& file, const fs::path& model_path) {
  const fs::path real = resolved(file);
  const fs::path folder = resolved(model_path.parent_path());
  std::error_code no_link;
  const fs::path first_stop = folder / fs::read_symlink(model_path, no_link);
  const bool is_beside_model = real.parent_path() == resolved(model_path).parent_path() ||
                               (!no_link && is_shared_blob(resolved(model_path), folder) &&
                                real.parent_path() == resolved(first_stop.parent_path()));
  require<ModelError>(lies_in(real, folder) || is_beside_model || is_shared_blob(real, folder),
                      "is a link that leads out of the model's folder");
}

Tensor read_external(const TensorProto& stored, DType dtype, std::uint64_t size, const fs::path& model_path) {
  require<ModelError>(!model_path.empty(), "its data lie in an external file, so the model must be loaded by path");
  const auto location = stored.external.find("location");
  require<ModelError>(location != stored.external.end(), "its data are external, but have no location");
  const fs::path path = path_inside(model_path.parent_path(), location->second);
  return blaming("external data " + quote(location->second), [&] {
    if (kind_of(path) != PathKind::missing) require_confined(path, model_path);
    const std::uint64_t length = number_in(stored.external, "length").value_or(size);
    require<ModelError>(length == size, "shape ", stored.shape, " needs ", size, " bytes, but the length is ", length);
    ByteStream stream = ModelFile(path).open();
    stream.skip(number_in(stored.external, "offset").value_or(0));
    stream.require_remaining(size);
    Tensor tensor(dtype, stored.shape);
    stream.read({tensor.bytes(), size});
    return tensor;
  });
}

Tensor from_integers(const TensorProto& stored, DType dtype) {
  require<ModelError>(!is_float(dtype) || size_of(dtype) == 2, "holds integers, but its type is ", dtype);
  Tensor tensor = make_tensor(is_float(dtype) ? DType::int16 : dtype, stored.shape, stored.integers);
  return Tensor::borrow(dtype, stored.shape, tensor.bytes(), std::make_shared<Tensor>(tensor));
}

Tensor from_bytes(const TensorProto& stored, DType dtype, std::uint64_t size) {
  const Tensor& first = stored.bytes;
  const size_t held = first.byte_size() + stored.more_bytes.size();
  require<ModelError>(held == size, dtype, stored.shape, " needs ", size, " bytes, but the file holds ", held);
  if (stored.more_bytes.empty()) {
    return Tensor::borrow(dtype, stored.shape, first.bytes(), std::make_shared<Tensor>(first));
  }
  Tensor tensor(dtype, stored.shape);
  std::ranges::copy(stored.more_bytes, std::copy_n(first.bytes(), first.byte_size(), tensor.bytes()));
  return tensor;
}

}  // namespace

DType to_dtype(std::int64_t element_type) {
  const bool is_named = element_type >= 0 && element_type < std::ssize(element_type_names);
  const std::string name = is_named ? element_type_names.at(element_type) : text("number ", element_type);
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail<UnsupportedError>("the element type ", name, " is not supported");
  return *dtype;
}

Tensor to_tensor(const TensorProto& stored, const fs::path& model_path) {
  const DType dtype = to_dtype(stored.element_type);
  const auto size = checked_multiply(element_count(stored.shape), static_cast<int64_t>(size_of(dtype)));
  if (!stored.integers.empty()) {
    require<ModelError>(std::ssize(stored.integers) == element_count(stored.shape), "shape ", stored.shape,
                        " does not hold ", stored.integers.size(), " values");
    return from_integers(stored, dtype);
  }
  if (size == 0 && stored.bytes.size() == 0) return {dtype, stored.shape};
  // Any byte but 0 is true, and only 1 may stand for that from here on.
  const DType as_stored = dtype == DType::boolean ? DType::uint8 : dtype;
  return converted(
      stored.is_external ? read_external(stored, as_stored, size, model_path) : from_bytes(stored, as_stored, size),
      dtype);
}

const Levels* find_levels(std::int64_t element_type) {
  static constexpr std::array<Levels, 3> all{
      {{4, "uint16", DType::int32, 0, 65535}, {21, "uint4", DType::uint8, 0, 15}, {22, "int4", DType::int8, -8, 7}}};
  const auto* found = std::ranges::find(all, element_type, &Levels::element_type);
  return found != all.end() ? found : nullptr;
}

Tensor to_tensor(const TensorProto& stored, const Levels& levels, const fs::path& model_path) {
  constexpr std::int64_t uint8_type = 2;
  constexpr std::int64_t int16_type = 5;
  const bool is_packed = levels.high <= 15;
  const int64_t count = element_count(stored.shape);
  TensorProto plain = stored;
  plain.element_type = is_packed ? uint8_type : int16_type;
  plain.shape = {is_packed ? ceil_div(count, 2) : count};
  const Tensor words = to_tensor(plain, model_path);
  Tensor tensor(levels.held_as, stored.shape);
  if (!is_packed) {
    std::ranges::transform(words.values<std::int16_t>(), tensor.values<std::int32_t>().begin(),
                           [](std::int16_t word) { return static_cast<std::uint16_t>(word); });
    return tensor;
  }
  const std::span bytes = words.values<std::uint8_t>();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t nibble = unpacked(bytes, i, 4);
    tensor.bytes()[i] = static_cast<std::byte>(nibble > levels.high ? nibble - 16 : nibble);
  }
  return tensor;
}

}  // namespace sampan::formats::onnx
