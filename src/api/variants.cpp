#include "api/variants.h"

#include <algorithm>

#include "base/elements.h"
#include "base/os/fork.h"

namespace sampan {
namespace {

/// Each variant holds weights of its own.
constexpr size_t max_variants = 4;

bool fits_size(int64_t declared, int64_t given) { return declared == TensorInfo::unknown_size || declared == given; }

Tensor with_declared_integers(const TensorInfo& declared, const Tensor& given) {
  const bool is_index = declared.dtype == DType::int32 || declared.dtype == DType::int64;
  const bool is_readable = reinterpret_cast<std::uintptr_t>(given.bytes()) % size_of(given.dtype()) == 0;
  if (!is_index || !is_integer(given.dtype()) || !is_readable || given.dtype() == declared.dtype) return given;
  for (const int64_t number : elements<int64_t>(given)) {
    require<InputError>(declared.dtype == DType::int64 || number == static_cast<std::int32_t>(number), "input ",
                        quote(declared.name), " must be ", declared.dtype, ", which cannot hold ", number);
  }
  return converted(given, declared.dtype);
}

/// The axes of the file's input whose declared sizes are not the given ones.
Axes departing_axes(const TensorInfo& declared, const Tensor& given, bool is_picture) {
  constexpr std::array axes_of_picture{0, 2, 3, 1};
  Axes axes;
  if (given.dtype() != declared.dtype || given.rank() != declared.shape.size()) return axes;
  for (size_t axis = 0; axis < given.rank(); ++axis) {
    if (!fits_size(declared.shape[axis], given.shape()[axis]))
      axes.push_back(is_picture ? axes_of_picture.at(axis) : static_cast<int>(axis));
  }
  return axes;
}

std::string departure(const TensorInfo& declared, const Tensor& given) {
  const auto [wanted, found] = std::ranges::mismatch(declared.shape, given.shape(), fits_size);
  return text("input ", quote(declared.name), " has shape ", given.shape(), ", where axis ",
              wanted - declared.shape.begin(), " has size ", *found, ", not ", *wanted, " as declared");
}

}  // namespace

bool are_as_declared(const std::vector<TensorInfo>& declared, ir::Tensors inputs) {
  return std::ranges::equal(declared, inputs, [](const TensorInfo& info, const Tensor& given) {
    return info.dtype == given.dtype() && std::ranges::equal(info.shape, given.shape(), fits_size);
  });
}

void Variants::adapt(const Model& model, ir::Tensors inputs, Work work) const {
  std::vector<Tensor> fitted(inputs.begin(), inputs.end());
  formats::Declarations declarations;
  std::vector<std::string> departures;
  for (size_t i = 0; i < std::min(fitted.size(), model.inputs().size()); ++i) {
    const TensorInfo& declared = model.inputs()[i];
    Tensor& given = fitted[i];
    if (declared.shape.empty() && given.shape() == Shape{1}) given = given.reshaped({});
    if (!leeway_.is_paddle) continue;
    if (declared.shape == Shape{1} && given.rank() == 0) given = given.reshaped({1});
    given = with_declared_integers(declared, given);
    Axes axes = departing_axes(declared, given, declared.dtype != leeway_.dtypes[i]);
    if (axes.empty() || !leeway_.reload) continue;
    declarations.open_axes[declared.name] = std::move(axes);
    departures.push_back(departure(declared, given));
  }
  if (departures.empty()) return work(model, fitted);
  try {
    const Model variant = find_or_load(declarations);
    work(variant, fitted);
    keep(declarations, variant);
  } catch (const ModelError& error) {
    fail<InputError>(join(departures, "; "), ", and the model cannot be loaded for that: ", error.what());
  } catch (const InputError& error) {
    fail<InputError>(join(departures, "; "), ", and the model cannot run on that: ", error.what());
  }
}

Model Variants::with_inputs(const Model& model, const std::vector<std::string>& names) const {
  formats::Declarations declarations;
  for (const std::string& name : leeway_.initializer_inputs) {
    if (std::ranges::count(names, name) > 0) declarations.fed_initializers.push_back(name);
  }
  if (declarations.fed_initializers.empty()) return model;
  require<InputError>(static_cast<bool>(leeway_.reload), "the initializer ", quote(declarations.fed_initializers[0]),
                      " can only be fed if the model is loaded from a file");
  Model variant = find_or_load(declarations);
  keep(declarations, variant);
  return variant;
}

void Variants::trim() const {
  auto lock = fork_safe_lock(this);
  const std::list<Entry> all = kept_;
  lock.unlock();
  for (const Entry& entry : all) entry.second.trim();
}

Model Variants::find_or_load(const formats::Declarations& declarations) const {
  auto lock = fork_safe_lock(this);
  if (const auto found = std::ranges::find(kept_, declarations, &Entry::first); found != kept_.end())
    return found->second;
  lock.unlock();
  return leeway_.reload(declarations);
}

void Variants::keep(const formats::Declarations& declarations, const Model& variant) const {
  std::list<Entry> dropped;  // freed after the lock
  const auto lock = fork_safe_lock(this);
  if (std::ranges::count(kept_, declarations, &Entry::first) > 0) return;
  if (kept_.size() == max_variants) dropped.splice(dropped.end(), kept_, std::prev(kept_.end()));
  kept_.emplace_front(declarations, variant);
}

}  // namespace sampan
