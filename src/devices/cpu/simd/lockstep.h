// Several vectors that go through a formula together. A long formula on one vector is a chain of dependent steps, and
// the CPU looks too few instructions ahead to overlap enough of those chains by itself.
#pragma once

#include "devices/cpu/simd/vector.h"

namespace sampan::cpu::SAMPAN_ISA {

template <int Count>
struct Lockstep {
  Floats vectors[Count];
};

template <class T>
constexpr int lockstep_count = 0;
template <int Count>
constexpr int lockstep_count<Lockstep<Count>> = Count;

template <class... T>
concept HasLockstep = (... || (lockstep_count<T> > 0));

/// Applies `function` to each vector in turn. A plain vector or number among the arguments goes to all of them.
template <class Function, class... Arguments>
SAMPAN_INLINE auto each(Function function, const Arguments&... arguments) {
  const auto part = []<class T>(const T& argument, [[maybe_unused]] int i) -> Floats {
    if constexpr (HasLockstep<T>) {
      return argument.vectors[i];
    } else if constexpr (std::is_arithmetic_v<T>) {
      return splat(static_cast<float>(argument));
    } else {
      return argument;
    }
  };
  if constexpr (HasLockstep<Arguments...>) {
    constexpr int count = (... | lockstep_count<Arguments>);
    Lockstep<count> result;
    unroll<count>([&](int i) { result.vectors[i] = pinned(function(part(arguments, i)...)); });
    return result;
  } else {
    return function(part(arguments, 0)...);
  }
}

template <class A, class B>
  requires HasLockstep<A, B>
SAMPAN_INLINE auto operator+(const A& a, const B& b) {
  return each([](Floats x, Floats y) { return x + y; }, a, b);
}
template <class A, class B>
  requires HasLockstep<A, B>
SAMPAN_INLINE auto operator-(const A& a, const B& b) {
  return each([](Floats x, Floats y) { return x - y; }, a, b);
}
template <class A, class B>
  requires HasLockstep<A, B>
SAMPAN_INLINE auto operator*(const A& a, const B& b) {
  return each([](Floats x, Floats y) { return x * y; }, a, b);
}
template <class A, class B>
  requires HasLockstep<A, B>
SAMPAN_INLINE auto operator/(const A& a, const B& b) {
  return each([](Floats x, Floats y) { return x / y; }, a, b);
}

/// a * b + c, for any mix of numbers, vectors and Lockstep.
template <class A, class B, class C>
SAMPAN_INLINE auto multiply_add(const A& a, const B& b, const C& c) {
  return each([](Floats x, Floats y, Floats z) { return fma(x, y, z); }, a, b, c);
}

/// How many vectors fill the pipeline without running out of registers.
constexpr int lockstep_width = 4;
using Wide = Lockstep<lockstep_width>;
constexpr int64_t wide_lanes = int64_t{lockstep_width} * lanes;

SAMPAN_INLINE Wide load_wide(const float* from) {
  Wide wide;
  unroll<lockstep_width>([&](int i) { wide.vectors[i] = load(from + int64_t{i} * lanes); });
  return wide;
}

SAMPAN_INLINE void store_wide(float* to, const Wide& wide) {
  unroll<lockstep_width>([&](int i) { store(to + int64_t{i} * lanes, wide.vectors[i]); });
}

}  // namespace sampan::cpu::SAMPAN_ISA
