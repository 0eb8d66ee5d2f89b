// The arrays that Paddle's C API hands to its caller. Each is a size and a pointer, and owns what that points to.
#include <algorithm>

#include "compat/paddle_c/boundary.h"

namespace paddle_infer::c {
namespace {

template <class T>
void destroy(T value) noexcept {
  if constexpr (std::is_same_v<T, char*>) {
    delete[] value;
  } else if constexpr (std::is_same_v<T, PD_IOInfo*>) {
    PD_IOInfoDestroy(value);
  } else if constexpr (std::is_pointer_v<T>) {
    if (value == nullptr) return;
    const auto [size, elements] = *value;
    for (size_t i = 0; i < size; ++i) destroy(elements[i]);
    delete[] elements;
    delete value;
  }
}

struct Destroy {
  void operator()(auto* value) const { destroy(value); }
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

template <class Array, class Values, class Convert = std::identity>
Array* new_array(const Values& values, Convert convert = {}) {
  Owned<Array> array(new Array{});
  auto& [size, elements] = *array;
  elements = new std::remove_reference_t<decltype(*elements)>[values.size()] {};
  size = values.size();
  std::ranges::transform(values, elements, convert);
  return array.release();
}

}  // namespace

PD_Cstr* new_string(const std::string& text) { return new_array<PD_Cstr>(text + '\0'); }

PD_OneDimArrayCstr* new_strings(const std::vector<std::string>& texts) {
  return new_array<PD_OneDimArrayCstr>(texts, [](const std::string& text) {
    char* copy = new char[text.size() + 1]{};
    text.copy(copy, text.size());
    return copy;
  });
}

PD_OneDimArrayInt32* new_shape(const std::vector<int>& sizes) { return new_array<PD_OneDimArrayInt32>(sizes); }

PD_TwoDimArraySize* new_levels(const std::vector<std::vector<size_t>>& levels) {
  return new_array<PD_TwoDimArraySize>(levels, [](const auto& level) { return new_array<PD_OneDimArraySize>(level); });
}

PD_IOInfos* new_infos(const std::vector<std::string>& names, const std::map<std::string, std::vector<int64_t>>& shapes,
                      const std::map<std::string, DataType>& types) {
  return new_array<PD_IOInfos>(names, [&](const std::string& name) {
    Owned<PD_IOInfo> info(new PD_IOInfo{.dtype = data_type(types.at(name))});
    info->name = new_string(name);
    info->shape = new_array<PD_OneDimArrayInt64>(shapes.at(name));
    return info.release();
  });
}

PD_DataType data_type(DataType type) {
  constexpr std::array numbered{FLOAT32, INT32, INT64, UINT8, INT8};
  const auto* found = std::ranges::find(numbered, type);
  return found == numbered.end() ? PD_DATA_UNK : static_cast<PD_DataType>(found - numbered.begin());
}

}  // namespace paddle_infer::c

using paddle_infer::c::destroy;

void PD_CstrDestroy(PD_Cstr* array) { destroy(array); }
void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr* array) { destroy(array); }
void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32* array) { destroy(array); }
void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64* array) { destroy(array); }
void PD_OneDimArraySizeDestroy(PD_OneDimArraySize* array) { destroy(array); }
void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize* array) { destroy(array); }
void PD_IOInfosDestroy(PD_IOInfos* array) { destroy(array); }

void PD_IOInfoDestroy(PD_IOInfo* info) {
  if (info == nullptr) return;
  destroy(info->name);
  destroy(info->shape);
  delete info;
}
