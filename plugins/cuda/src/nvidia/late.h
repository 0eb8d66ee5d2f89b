// Calls into cuBLASLt and cuDNN, which are loaded when first needed. A process can hold only one copy of each, so
// linking ours would force it on PyTorch, which needs those of its wheels.
#pragma once

#include <algorithm>
#include <cstddef>

namespace sampan::cuda {

/// Throws, saying what to install, if the function's library is missing.
void* vendor_function(const char* name);

template <std::size_t Size>
struct FunctionName {
  constexpr FunctionName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

template <FunctionName Name, class Function>
struct Late;

template <FunctionName Name, class Result, class... Parameters>
struct Late<Name, Result(Parameters...)> {
  static Result call(Parameters... arguments) {
    static auto* const function = reinterpret_cast<Result (*)(Parameters...)>(vendor_function(Name.text));
    return function(arguments...);
  }
};

#define LATE(function) Late<#function, decltype(function)>::call

}  // namespace sampan::cuda
