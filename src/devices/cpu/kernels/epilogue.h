// Finishing a register tile: one epilogue serves products and all convolutions.
#pragma once

#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/simd/math.h"

namespace sampan::cpu::SAMPAN_ISA {

// The general epilogue, for short tiles, long activations and other result types. The sums already hold alpha and the
// bias, except integer ones. `column` indexes the epilogue's arrays.
void finish_spilled(const Spilled<float>& tile, const Epilogue& epilogue, int64_t column, const Destination& to,
                    DType result);
void finish_spilled(const Spilled<double>& tile, const Epilogue& epilogue, int64_t column, const Destination& to,
                    DType result);
void finish_spilled(const Spilled<int32_t>& tile, const Epilogue& epilogue, int64_t column, const Destination& to,
                    DType result);

/// The activation and all that follows it, in place on float32 results. `columns` is a whole number of vectors.
void finish_stored(int64_t rows, int64_t columns, const Epilogue& epilogue, int64_t column, const Destination& to);

SAMPAN_INLINE Floats bias_of(const Epilogue& epilogue, int64_t channel) {
  return epilogue.bias != nullptr ? load(static_cast<const float*>(epilogue.bias) + channel) : Floats{};
}

/// Whether the epilogue is short enough to apply while the tile is in registers.
SAMPAN_INLINE bool fits_registers(const Epilogue& epilogue) {
  using F = ir::UnaryFunction;
  const F function = epilogue.activation.function;
  return !epilogue.has_activation || function == F::relu || function == F::clip || function == F::hard_swish;
}

SAMPAN_INLINE bool is_gelu(const Epilogue& epilogue) {
  using F = ir::UnaryFunction;
  return epilogue.has_activation &&
         (epilogue.activation.function == F::gelu || epilogue.activation.function == F::gelu_tanh);
}

template <int Rows, int Cols, class V, class Body>
SAMPAN_INLINE void for_each_sum(V (&sums)[Rows][Cols], Body body) {
  unroll<Rows * Cols>([&](int i) SAMPAN_INLINE_LAMBDA { body(sums[i / Cols][i % Cols], i / Cols, i % Cols); });
}

template <bool HasRoughGelu, int Rows, int Cols>
SAMPAN_INLINE void activate_in_registers(Floats (&sums)[Rows][Cols], const Epilogue& epilogue, int64_t column,
                                         const int64_t (&offsets)[Cols]) {
  using F = ir::UnaryFunction;
  const Activation& activation = epilogue.activation;
  if (HasRoughGelu && is_gelu(epilogue)) {
    for_each_sum(sums, [&](Floats& x, int, int) { x = rough_gelu(x); });
  } else if (epilogue.has_activation) {
    const Floats a = splat(activation.a);
    const Floats b = splat(activation.b);
    if (activation.function == F::hard_swish) {
      for_each_sum(sums, [&](Floats& x, int, int) { x *= clamp(fma(x, a, b), 0, 1); });
    } else if (activation.function == F::relu) {
      for_each_sum(sums, [&](Floats& x, int, int) { x = at_least(x, Floats{}); });
    } else {
      for_each_sum(sums, [&](Floats& x, int, int) { x = at_most(at_least(x, a), b); });
    }
  }
  if (epilogue.scale != nullptr) {
    for_each_sum(sums, [&](Floats& x, int, int c) {
      x = fma(x, load(epilogue.scale + column + offsets[c]), load(epilogue.shift + column + offsets[c]));
    });
  }
}

/// Applies what follows the bias to a full tile, and stores it as T. `offsets` gives the first column of each vector.
template <class T, bool HasRoughGelu = false, int Rows, int Cols, class V>
SAMPAN_INLINE void finish_in_registers(V (&sums)[Rows][Cols], const Epilogue& epilogue, int64_t column,
                                       const Destination& to, const int64_t (&offsets)[Cols] = {}) {
  const auto add_residual = [&]() SAMPAN_INLINE_LAMBDA {
    const T* residual = static_cast<const T*>(to.residual);
    for_each_sum(sums, [&](V& x, int, int c) {
      x += load(residual + offsets[c]);
      if (c + 1 == Cols) residual = pinned(residual + to.residual_step);
    });
  };
  if (to.residual != nullptr && !epilogue.residual_is_last) add_residual();
  if constexpr (std::is_same_v<T, float>) {
    activate_in_registers<HasRoughGelu>(sums, epilogue, column, offsets);
    if (to.residual != nullptr && epilogue.residual_is_last) add_residual();
  }
  T* out = static_cast<T*>(to.data);
  const int64_t step = to.step;
  for_each_sum(sums, [&](V& x, int, int c) {
    store(out + offsets[c], x);
    if (c + 1 == Cols) out = pinned(out + step);
  });
}

template <class Sum, int Rows, int Cols, class V>
SAMPAN_INLINE void spill_and_finish(V (&sums)[Rows][Cols], int64_t rows, int64_t columns, const Epilogue& epilogue,
                                    int64_t column, const Destination& to, DType result,
                                    const int64_t (&offsets)[Cols] = {}) {
  constexpr int width = Cols * lanes_of<Sum>;
  alignas(vector_bytes) Sum spilled[Rows * width];
  for_each_sum(sums, [&](V& x, int r, int c) { store(spilled + r * width + offsets[c], x); });
  finish_spilled(Spilled<Sum>{spilled, rows, width, columns}, epilogue, column, Destination(to), result);
}

}  // namespace sampan::cpu::SAMPAN_ISA
