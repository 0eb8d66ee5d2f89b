// Predictors, and the handles on their inputs and outputs.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "compat/paddle/loader.h"

namespace paddle_infer {

using sampan::DType;
using sampan::InputError;
using sampan::quote;
using sampan::require;

struct Tensor::Slot {
  sampan::TensorInfo info;
  std::optional<sampan::Shape> shape = std::nullopt;  ///< that of `data`, or the one that Reshape gave since
  std::optional<sampan::Tensor> data = std::nullopt;
  bool is_borrowed = false;
  std::vector<std::vector<size_t>> lod = {};

  void hold(sampan::Tensor tensor, bool borrowed) {
    shape = tensor.shape();
    data = std::move(tensor);
    is_borrowed = borrowed;
  }

  sampan::Tensor& filled() {
    require<InputError>(data.has_value(), quote(info.name), " has no data yet");
    require<InputError>(shape.has_value(), quote(info.name), " has no shape; call Reshape first");
    require<InputError>(data->shape() == shape, quote(info.name), " has no data since it was reshaped to ", *shape);
    return *data;
  }
};

namespace {

using Slots = std::vector<std::shared_ptr<Tensor::Slot>>;

/// In the order of DataType.
constexpr std::array paddle_dtypes{DType::float32, DType::int64,   DType::int32,   DType::uint8,   DType::int8,
                                   DType::float16, DType::boolean, DType::float64, DType::bfloat16};

DataType to_data_type(DType dtype) {
  const auto found = std::ranges::find(paddle_dtypes, dtype);
  require<sampan::UnsupportedError>(found != paddle_dtypes.end(), "Paddle has no DataType for ", dtype);
  return static_cast<DataType>(found - paddle_dtypes.begin());
}

int to_int(int64_t size, const Tensor::Slot& slot) {
  require<InputError>(std::in_range<int>(size), quote(slot.info.name), ": the size ", size, " does not fit an int");
  return static_cast<int>(size);
}

sampan::Shape to_sizes(const std::vector<int>& shape, const Tensor::Slot& slot) {
  require<InputError>(std::ranges::all_of(shape, [](int size) { return size >= 0; }), quote(slot.info.name),
                      ": the shape ", shape, " has a negative size");
  return {shape.begin(), shape.end()};
}

void require_host(PlaceType place, const Tensor::Slot& slot) {
  require<InputError>(place == PlaceType::kCPU, quote(slot.info.name), ": data must be at PlaceType::kCPU");
}

void require_pointer(const void* data, const sampan::Tensor& tensor, const Tensor::Slot& slot) {
  require<InputError>(data != nullptr || tensor.size() == 0, quote(slot.info.name), ": the pointer is null");
}

Slots make_slots(const std::vector<sampan::TensorInfo>& infos) {
  Slots slots;
  for (const sampan::TensorInfo& info : infos) slots.push_back(std::make_shared<Tensor::Slot>(Tensor::Slot{info}));
  return slots;
}

std::vector<std::string> names_of(const Slots& slots) {
  std::vector<std::string> names;
  for (const auto& slot : slots) names.push_back(slot->info.name);
  return names;
}

std::map<std::string, sampan::Shape> shapes_of(const Slots& slots) {
  std::map<std::string, sampan::Shape> shapes;
  for (const auto& slot : slots) shapes[slot->info.name] = slot->info.shape;
  return shapes;
}

std::map<std::string, DataType> types_of(const Slots& slots) {
  std::map<std::string, DataType> types;
  for (const auto& slot : slots) types[slot->info.name] = to_data_type(slot->info.dtype);
  return types;
}

std::unique_ptr<Tensor> handle_on(const Slots& slots, const std::string& name, std::string_view kind) {
  std::vector<std::string> others;
  for (const auto& slot : slots) {
    if (slot->info.name == name) return std::make_unique<Tensor>(slot);
    others.push_back(quote(slot->info.name));
  }
  sampan::fail<InputError>("the model has no ", kind, " ", quote(name), ", only ", others);
}

}  // namespace

void Tensor::Reshape(const std::vector<int>& shape) {
  slot_->shape.reset();  // a failure must not leave the earlier one in force
  slot_->shape = to_sizes(shape, *slot_);
}

void* Tensor::Allocate(DataType type, PlaceType place) {
  require_host(place, *slot_);
  require<InputError>(slot_->shape.has_value(), quote(name()), " has no shape yet; call Reshape first");
  const DType dtype = paddle_dtypes.at(type);
  const std::optional<sampan::Tensor>& held = slot_->data;
  if (!held || slot_->is_borrowed || held->dtype() != dtype || held->shape() != slot_->shape)
    slot_->hold(sampan::Tensor(dtype, *slot_->shape), false);
  return slot_->data->bytes();
}

void Tensor::CopyFrom(DataType type, const void* data) {
  const std::optional<sampan::Tensor> earlier = slot_->data;  // `data` may point into it
  void* room = Allocate(type, PlaceType::kCPU);
  if (data == nullptr && slot_->data->size() > 0) require_pointer(data, *std::exchange(slot_->data, {}), *slot_);
  if (room != data)
    std::copy_n(static_cast<const std::byte*>(data), slot_->data->byte_size(), static_cast<std::byte*>(room));
}

void Tensor::Share(DataType type, const void* data, const std::vector<int>& shape, PlaceType place) {
  require_host(place, *slot_);
  slot_->hold(sampan::Tensor::borrow(paddle_dtypes.at(type), to_sizes(shape, *slot_), data), true);
}

void* Tensor::Elements(DataType type, PlaceType* place, int* size) const {
  sampan::Tensor& tensor = slot_->filled();
  require<InputError>(tensor.dtype() == paddle_dtypes.at(type), quote(name()), " holds ", tensor.dtype(), ", not ",
                      paddle_dtypes.at(type));
  if (place != nullptr) *place = PlaceType::kCPU;
  if (size != nullptr) *size = to_int(tensor.size(), *slot_);
  return tensor.bytes();
}

void Tensor::CopyTo(DataType type, void* data) const {
  const auto* elements = static_cast<const std::byte*>(Elements(type, nullptr, nullptr));
  require_pointer(data, *slot_->data, *slot_);
  std::copy_n(elements, slot_->data->byte_size(), static_cast<std::byte*>(data));
}

std::vector<int> Tensor::shape() const {
  std::vector<int> sizes;
  for (const int64_t size : slot_->shape.value_or(sampan::Shape{0})) sizes.push_back(to_int(size, *slot_));
  return sizes;
}

DataType Tensor::type() const { return to_data_type(slot_->data ? slot_->data->dtype() : slot_->info.dtype); }
const std::string& Tensor::name() const { return slot_->info.name; }
void Tensor::SetLoD(const std::vector<std::vector<size_t>>& levels) { slot_->lod = levels; }
std::vector<std::vector<size_t>> Tensor::lod() const { return slot_->lod; }

struct Predictor::State {
  explicit State(sampan::Model loaded) : model(std::move(loaded)) {}

  sampan::Model model;
  Slots inputs = make_slots(model.inputs());
  Slots outputs = make_slots(model.outputs());
};

Predictor::Predictor(const Config& config) : state_(std::make_unique<State>(Loader(config).load())) {}
Predictor::Predictor(std::unique_ptr<State> state) : state_(std::move(state)) {}
Predictor::~Predictor() = default;

std::vector<std::string> Predictor::GetInputNames() const { return names_of(state_->inputs); }
std::vector<std::string> Predictor::GetOutputNames() const { return names_of(state_->outputs); }
std::map<std::string, sampan::Shape> Predictor::GetInputTensorShape() const { return shapes_of(state_->inputs); }
std::map<std::string, sampan::Shape> Predictor::GetOutputTensorShape() const { return shapes_of(state_->outputs); }
std::map<std::string, DataType> Predictor::GetInputTypes() const { return types_of(state_->inputs); }
std::map<std::string, DataType> Predictor::GetOutputTypes() const { return types_of(state_->outputs); }

std::unique_ptr<Tensor> Predictor::GetInputHandle(const std::string& name) {
  return handle_on(state_->inputs, name, "input");
}

std::unique_ptr<Tensor> Predictor::GetOutputHandle(const std::string& name) {
  return handle_on(state_->outputs, name, "output");
}

bool Predictor::Run() {
  // A failure leaves nothing stale to be read. The elements outlive the run, since an input may share them.
  std::vector<std::optional<sampan::Tensor>> earlier;
  for (const auto& slot : state_->outputs) {
    earlier.push_back(std::exchange(slot->data, std::nullopt));
    slot->shape.reset();
  }
  std::vector<sampan::Tensor> inputs;
  for (const auto& slot : state_->inputs) inputs.push_back(slot->filled());
  std::vector<sampan::Tensor> outputs = state_->model.run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) state_->outputs[i]->hold(std::move(outputs[i]), false);
  return true;
}

std::unique_ptr<Predictor> Predictor::Clone(void*) const {
  return std::unique_ptr<Predictor>(new Predictor(std::make_unique<State>(state_->model)));
}

std::uint64_t Predictor::TryShrinkMemory() {
  state_->model.trim();
  return 0;
}

int GetNumBytesOfDataType(DataType type) {
  return type <= UINT8 ? static_cast<int>(size_of(paddle_dtypes.at(type))) : -1;
}

services::PredictorPool::PredictorPool(const Config& config, size_t size) {
  require<InputError>(size > 0, "a PredictorPool needs at least one predictor");
  predictors_.push_back(std::make_unique<Predictor>(config));
  while (predictors_.size() < size) predictors_.push_back(predictors_[0]->Clone());
}

Predictor* services::PredictorPool::Retrieve(size_t index) {
  require<InputError>(index < predictors_.size(), "the pool has ", predictors_.size(),
                      " predictors, so none has index ", index);
  return predictors_[index].get();
}

}  // namespace paddle_infer
