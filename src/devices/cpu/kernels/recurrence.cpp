// One step of a recurrent cell, vectorised over its units.
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/simd/math.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

template <bool IsReset>
void step_gru(const CellStep& step) {
  for_each_vector(step.units, [&](int64_t u, auto count) SAMPAN_INLINE_LAMBDA {
    const auto read = [&](const float* gates, int64_t gate)
                          SAMPAN_INLINE_LAMBDA { return load_first(gates + gate * step.units + u, count); };
    const Floats reset = IsReset ? splat(1.0F) : sigmoid(read(step.input, 0) + read(step.recurrent, 0));
    const Floats update = sigmoid(read(step.input, 1) + read(step.recurrent, 1));
    const Floats candidate = tanh(fma(reset, read(step.recurrent, 2) + read(step.bias, 0), read(step.input, 2)));
    store_first(step.hidden + u, fma(update, read(step.hidden, 0) - candidate, candidate), count);
  });
}

}  // namespace

void lstm_step(const CellStep& step) {
  for_each_vector(step.units, [&](int64_t u, auto count) SAMPAN_INLINE_LAMBDA {
    const auto sum = [&](int64_t gate) SAMPAN_INLINE_LAMBDA {
      const int64_t at = gate * step.units + u;
      return load_first(step.input + at, count) + load_first(step.recurrent + at, count);
    };
    const Floats cell = fma(sigmoid(sum(1)), load_first(step.cell + u, count), sigmoid(sum(0)) * tanh(sum(2)));
    const Floats hidden = sigmoid(sum(3)) * tanh(cell);
    store_first(step.cell + u, cell, count);
    store_first(step.hidden + u, hidden, count);
  });
}

void gru_step(const CellStep& step) { step_gru<false>(step); }
void gru_step_after_reset(const CellStep& step) { step_gru<true>(step); }

void gru_reset(const CellStep& step, float* out) {
  for_each_vector(step.units, [&](int64_t u, auto count) SAMPAN_INLINE_LAMBDA {
    const Floats reset = sigmoid(load_first(step.input + u, count) + load_first(step.recurrent + u, count));
    store_first(out + u, reset * load_first(step.hidden + u, count), count);
  });
}

}  // namespace sampan::cpu::SAMPAN_ISA
