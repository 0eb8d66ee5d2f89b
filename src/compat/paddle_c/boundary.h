// What crosses between C and Paddle's C++ API: objects, arrays and failures.
#pragma once

#include <cstdio>
#include <span>

#include "base/check.h"
#include "sampan/paddle_inference_api.h"
#include "sampan/pd_inference_api.h"

struct PD_Config : paddle_infer::Config {
  bool new_executor = false, fc_padding = true, is_valid = true, cudnn = false, multi_stream = false;
};

namespace paddle_infer::c {

/// Runs `work` on an object of the caller's. A failure goes to standard error, and gives a result of zero.
template <class Object, class Work>
auto guarded(Object* object, Work work) noexcept {
  using Result = decltype(work(*object));
  try {
    sampan::require<sampan::InputError>(object != nullptr, "a function of Paddle's C API was given a null handle");
    return work(*object);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sampan: error: %s\n", error.what());
    return Result();
  }
}

/// The same for a function that makes the first object.
template <class Work>
auto guarded(Work work) noexcept {
  int nothing = 0;
  return guarded(&nothing, [&](int) { return work(); });
}

template <class T>
std::span<T> given(T* data, size_t count) {
  sampan::require<sampan::InputError>(data != nullptr || count == 0,
                                      "a function of Paddle's C API was given a null array");
  return {data, count};
}

inline std::string given(const char* text) {
  sampan::require<sampan::InputError>(text != nullptr, "a function of Paddle's C API was given a null string");
  return text;
}

// These make what the caller is to destroy.
PD_Cstr* new_string(const std::string& text);
PD_OneDimArrayCstr* new_strings(const std::vector<std::string>& texts);
PD_OneDimArrayInt32* new_shape(const std::vector<int>& sizes);
PD_TwoDimArraySize* new_levels(const std::vector<std::vector<size_t>>& levels);
PD_IOInfos* new_infos(const std::vector<std::string>& names, const std::map<std::string, std::vector<int64_t>>& shapes,
                      const std::map<std::string, DataType>& types);

PD_DataType data_type(DataType type);

}  // namespace paddle_infer::c
