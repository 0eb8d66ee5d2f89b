#include "devices/cpu/kernels/epilogue.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// Calls `body(sums, row, column, count)` for each vector of the tile that holds results.
template <class Sum, class Body>
SAMPAN_INLINE void for_each_result(const Spilled<Sum>& tile, Body body) {
  const auto [sums, rows, width, columns] = tile;
  for_each_vector<Sum>(columns,
                       [&, sums = sums, rows = rows, width = width](int64_t c, auto count) SAMPAN_INLINE_LAMBDA {
                         for (int64_t r = 0; r < rows; ++r) body(sums + r * width + c, r, c, count);
                       });
}

template <class T>
void add_residual(const Spilled<T>& tile, const Destination& to) {
  const T* residual = static_cast<const T*>(to.residual);
  for_each_result(tile, [&](T* x, int64_t r, int64_t c, auto count) {
    store(x, load(x) + load_first(residual + r * to.residual_step + c, count));
  });
}

void scale_and_shift(const Spilled<float>& tile, const Epilogue& epilogue, int64_t column) {
  if (epilogue.scale == nullptr) return;
  for_each_result(tile, [&](float* x, int64_t, int64_t c, auto) {
    store(x, fma(load(x), load(epilogue.scale + column + c), load(epilogue.shift + column + c)));
  });
}

template <class Out, class Sum, class Convert>
void store_results(const Spilled<Sum>& tile, const Destination& to, Convert convert) {
  Out* out = static_cast<Out*>(to.data);
  const int64_t step = to.step;
  for_each_result(tile, [&](Sum* x, int64_t r, int64_t c, auto count) {
    store_first(out + r * step + c, convert(load(x)), count);
  });
}

constexpr auto unchanged = [](auto x) { return x; };

}  // namespace

void finish_spilled(const Spilled<float>& tile, const Epilogue& epilogue, int64_t column, const Destination& to,
                    DType result) {
  if (to.residual != nullptr && !epilogue.residual_is_last) add_residual(tile, to);
  if (epilogue.has_activation) unary(epilogue.activation, {1, tile.rows * tile.width, tile.sums, 0, tile.sums, 0});
  scale_and_shift(tile, epilogue, column);
  if (to.residual != nullptr && epilogue.residual_is_last) add_residual(tile, to);
  if (result == DType::bfloat16) return store_results<std::uint16_t>(tile, to, [](Floats x) { return narrowed(x); });
  store_results<float>(tile, to, unchanged);
}

void finish_stored(int64_t rows, int64_t columns, const Epilogue& epilogue, int64_t column, const Destination& to) {
  auto* results = static_cast<float*>(to.data);
  const bool is_one_run = to.step == columns;
  unary(epilogue.activation,
        {is_one_run ? 1 : rows, is_one_run ? rows * columns : columns, results, to.step, results, to.step});
  const Spilled<float> tile{results, rows, to.step, columns};
  scale_and_shift(tile, epilogue, column);
  if (to.residual != nullptr && epilogue.residual_is_last) add_residual(tile, to);
}

void finish_spilled(const Spilled<double>& tile, const Epilogue&, int64_t, const Destination& to, DType) {
  if (to.residual != nullptr) add_residual(tile, to);
  store_results<double>(tile, to, unchanged);
}

void finish_spilled(const Spilled<int32_t>& tile, const Epilogue& epilogue, int64_t, const Destination& to,
                    DType result) {
  const Floats factor = splat(static_cast<float>(epilogue.alpha));
  const auto scaled = [&](Ints sums) { return __builtin_convertvector(sums, Floats) * factor; };
  if (result == DType::int32) return store_results<int32_t>(tile, to, unchanged);
  if (result == DType::float32) return store_results<float>(tile, to, scaled);
  store_results<std::int8_t>(tile, to, [&](Ints sums) {
    // The addition rounds to an integer, ties to even, and leaves it in the lowest byte.
    const Ints rounded = bits_as<Ints>(clamp(scaled(sums), -128, 127) + 0x1.8p23F);
    return __builtin_convertvector(__builtin_convertvector(rounded, Vector<std::int16_t, lanes>),
                                   Vector<std::int8_t, lanes>);
  });
}

}  // namespace sampan::cpu::SAMPAN_ISA
