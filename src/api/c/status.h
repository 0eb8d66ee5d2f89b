// What every function of the C API needs: exceptions as statuses, and checked pointers.
#pragma once

#include <span>
#include <vector>

#include "base/check.h"
#include "base/function_ref.h"
#include "sampan/c_api.h"
#include "sampan/model.h"

namespace sampan {

/// Runs `work`, and keeps the message of what it throws for `sampan_last_error`.
SampanStatus as_status(FunctionRef<void()> work) noexcept;

template <class T>
T* non_null(T* pointer, std::string_view role) {
  require<InputError>(pointer != nullptr, role, " is null");
  return pointer;
}

template <class T>
std::span<const T> array_at(const T* first, size_t count, std::string_view role) {
  return {count > 0 ? non_null(first, role) : first, count};
}

template <class T>
const T& item_at(const std::vector<T>& items, size_t index) {
  require<InputError>(index < items.size(), "index ", index, " is out of range; the count is ", items.size());
  return items[index];
}

/// Null gives the defaults. The result refers to `given`.
RunOptions for_one_run(const SampanRunOptions* given);

template <class Handle, class Make>
SampanStatus create(Handle** handle, Make make) noexcept {
  return as_status([&] {
    *non_null(handle, "the place for the new handle") = nullptr;
    *handle = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): as_status handles it
  });
}

}  // namespace sampan
