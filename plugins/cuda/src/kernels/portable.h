// What lets one kernel source compile both for the GPU and, in tests, for the host.
//
// A kernel is a plain struct of parameters with a `Shared` type, `blocks()` and `run(block, shared)`. `run` is written
// for a whole block, as a series of phases: `block.each(f)` calls f(thread) on every thread and ends with a barrier.
// `block.last(f)` omits the barrier. What a thread keeps between phases lives in a `Block::Local<T>`, which on the GPU
// is registers.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define SAMPAN_INLINE __device__ __forceinline__
#define SAMPAN_OUTLINE inline __device__ __noinline__
#define SAMPAN_UNROLL _Pragma("unroll")
#define SAMPAN_NO_UNROLL _Pragma("unroll 1")
#else
#include <stdexcept>
#define SAMPAN_INLINE inline
#define SAMPAN_OUTLINE inline
#define SAMPAN_UNROLL
#define SAMPAN_NO_UNROLL
#endif

namespace sampan::cuda {

constexpr int block_bits = 8;
constexpr int block_size = 1 << block_bits;

/// A thread works on this many neighbours along the last axis at once.
constexpr int lanes = 4;

template <class T>
struct alignas(sizeof(T) < 4 ? lanes * sizeof(T) : 16) Pack {
  T at[lanes];
};

template <class T>
SAMPAN_INLINE Pack<T> splat(T x) {
  return {{x, x, x, x}};
}

/// The elements from `first` on, for one wide access. The GPU faults unless that is aligned, so the host checks too.
template <class T>
SAMPAN_INLINE Pack<T>& pack_at(T* first) {
#ifndef __CUDACC__
  if (reinterpret_cast<std::uintptr_t>(first) % alignof(Pack<T>) != 0) throw std::logic_error("misaligned address");
#endif
  return *reinterpret_cast<Pack<T>*>(first);
}

SAMPAN_INLINE bool is_nan(float x) { return x != x; }
SAMPAN_INLINE bool is_nan(int64_t) { return false; }

template <class T>
SAMPAN_INLINE T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SAMPAN_INLINE T greatest(T a, T b) {
  return a < b ? b : a;
}

}  // namespace sampan::cuda
