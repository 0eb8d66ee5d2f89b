// Throwing errors whose text is only built when they happen.
#pragma once

#include "base/text.h"
#include "sampan/error.h"

namespace sampan {

template <class E = OperandError, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw E(text(parts...));
}

template <class E = OperandError, class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail<E>(parts...);
}

}  // namespace sampan
