#pragma once

#include <type_traits>
#include <utility>

namespace sampan {

template <class Signature>
class FunctionRef;

/// A callable that is borrowed for the length of a call, so passing it allocates nothing.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* self, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(self))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace sampan
