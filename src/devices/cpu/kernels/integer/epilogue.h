// Running an epilogue on a tile that is in registers. Products, depthwise convolution and maps share it.
#pragma once

#include "devices/cpu/kernels/integer/bytes.h"

namespace sampan::cpu::SAMPAN_ISA {

using FloatTile = Floats[tile_rows][tile_vectors];
using SumTile = Words[tile_rows][tile_vectors];

template <class Body>
SAMPAN_INLINE void for_each_cell(Body body) {
  unroll<tile_rows * tile_vectors>([&](int i) SAMPAN_INLINE_LAMBDA { body(i / tile_vectors, i % tile_vectors); });
}

/// The columns of a tile that count.
struct Columns {
  int64_t column, count;
};

/// Room for the rows of a tile that is too narrow to be loaded or stored whole.
struct ShortRows {
  [[gnu::noinline]] const std::byte* const* gathered(const std::byte* const* from, int64_t offset, int64_t bytes) {
    for (int r = 0; r < tile_rows; ++r) {
      unroll<tile_vectors>([&](int c) { store(data[r] + c * vector_bytes, Ints{}); });
      copy_few<sizeof data[0] / 2>(data[r], from[r] + offset, bytes);
    }
    return empty();
  }
  [[gnu::noinline]] void scatter(std::byte* const* to, int64_t offset, int64_t bytes) const {
    for (int r = 0; r < tile_rows; ++r) copy_few<sizeof data[0] / 2>(to[r] + offset, data[r], bytes);
  }
  std::byte* const* empty() {
    unroll<tile_rows>([&](int r) { rows[r] = data[r]; });
    return rows;
  }

  alignas(vector_bytes) std::byte data[tile_rows][tile_vectors * vector_bytes];
  std::byte* rows[tile_rows];
};

/// Calls `use(r, c, address)` for each vector of a tile of elements of `Size` bytes.
template <int Size, bool IsWhole, class Use>
SAMPAN_INLINE void read_tile(const std::byte* const* rows, Columns columns, Use use) {
  [[maybe_unused]] ShortRows room;
  if constexpr (!IsWhole) rows = room.gathered(rows, columns.column * Size, columns.count * Size);
  const int64_t offset = IsWhole ? columns.column * Size : 0;
  for_each_cell([&](int r, int c) SAMPAN_INLINE_LAMBDA { use(r, c, rows[r] + offset + c * lanes * Size); });
}

/// Calls `put(r, address)` for each row of such a tile.
template <int Size, bool IsWhole, class Put>
SAMPAN_INLINE void write_tile(std::byte* const* rows, Columns columns, Put put) {
  [[maybe_unused]] ShortRows room;
  std::byte* const* to = IsWhole ? rows : room.empty();
  unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA { put(r, to[r] + (IsWhole ? columns.column * Size : 0)); });
  if constexpr (!IsWhole) room.scatter(rows, columns.column * Size, columns.count * Size);
}

template <bool IsWhole, class V>
SAMPAN_INLINE void store_words(const V (&x)[tile_rows][tile_vectors], std::byte* const* rows, Columns columns) {
  write_tile<4, IsWhole>(rows, columns, [&](int r, std::byte* to) SAMPAN_INLINE_LAMBDA {
    unroll<tile_vectors>([&](int c) { store(to + c * vector_bytes, x[r][c]); });
  });
}

SAMPAN_INLINE Floats load_floats(const std::byte* from) { return load(reinterpret_cast<const float*>(from)); }

/// Reads bytes as the floats that they stand for, before scaling.
struct Decoder {
  SAMPAN_INLINE explicit Decoder(Coding coding)
      : flip(splat(int32_t{flip_of(coding.is_signed)})), zero(splat(flipped_zero(coding))) {}
  SAMPAN_INLINE Floats operator()(const std::byte* from) const {
    return __builtin_convertvector((load_widened(from) ^ flip) - zero, Floats);
  }

  Ints flip, zero;
};

/// Adding this to a small number rounds it to an integer, ties to even, which then lies in the low bits.
constexpr int32_t rounder = 3 << 22;
constexpr int32_t rounder_bits = 0x4B400000;

/// Replaces each x with `rounder + levels(x) - levels.zero`.
SAMPAN_INLINE void round_to_levels(FloatTile& x, const Levels& levels) {
  const Floats factor = splat(levels.factor);
  if (levels.divides) {
    for_each_cell([&](int r, int c) { x[r][c] /= factor; });
  } else {
    for_each_cell([&](int r, int c) { x[r][c] *= factor; });
  }
  const Floats low = splat(static_cast<float>(levels.low - levels.zero));
  const Floats high = splat(static_cast<float>(levels.high - levels.zero));
  for_each_cell([&](int r, int c) {
#ifdef __x86_64__
    const Floats above = SAMPAN_X86(max_ps)(x[r][c], low);
#else
    const Floats above = x[r][c] > low ? x[r][c] : low;
#endif
    x[r][c] = at_most(above, high);
  });
  // Setting the lowest bit moves a half away from zero, and no other number across one.
  if (levels.rounds_away) for_each_cell([&](int r, int c) { x[r][c] = bits_as<Floats>(bits_as<Ints>(x[r][c]) | 1); });
  for_each_cell([&](int r, int c) { x[r][c] += float{rounder}; });
}

SAMPAN_INLINE void scale_columns(FloatTile& x, const float* gains, const float* shifts) {
  unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
    const Floats gain = load(gains + c * lanes);
    const Floats shift = load(shifts + c * lanes);
    unroll<tile_rows>([&](int r) { x[r][c] = fma(x[r][c], gain, shift); });
  });
}

SAMPAN_INLINE void activate(FloatTile& x, const Activation& activation, const ByteEpilogue& epilogue) {
  using F = ir::UnaryFunction;
  const Floats a = splat(activation.a);
  const Floats b = splat(activation.b);
  if (activation.function == F::relu) {
    for_each_cell([&](int r, int c) { x[r][c] = at_least(x[r][c], Floats{}); });
  } else if (activation.function == F::hard_swish) {
    for_each_cell([&](int r, int c) { x[r][c] *= at_most(at_least(fma(x[r][c], a, b), Floats{}), splat(1.0F)); });
  } else if (activation.function == F::clip) {
    for_each_cell([&](int r, int c) { x[r][c] = at_most(at_least(x[r][c], a), b); });
  } else {
    alignas(vector_bytes) float spilled[tile_rows * tile_width];
    for_each_cell([&](int r, int c) { store(spilled + r * tile_width + c * lanes, x[r][c]); });
    epilogue.unary(activation, {1, tile_rows * tile_width, spilled, 0, spilled, 0});
    for_each_cell([&](int r, int c) { x[r][c] = load(spilled + r * tile_width + c * lanes); });
  }
}

/// Runs the epilogue's actions and stores the result. The first of `targets` is the tile's first row.
template <bool IsWhole>
SAMPAN_INLINE void run_actions(FloatTile& x, const ByteEpilogue& epilogue, Targets targets, Columns columns) {
  for (const Action *action = epilogue.actions, *end = action + epilogue.action_count; action != end; ++action) {
    if (action->kind == Action::Kind::activation) {
      activate(x, action->activation, epilogue);
    } else if (action->kind == Action::Kind::affine) {
      scale_columns(x, action->gains + columns.column, action->shifts + columns.column);
    } else if (action->kind == Action::Kind::snap) {
      round_to_levels(x, action->levels);
      const Floats origin = splat(static_cast<float>(rounder - action->levels.zero + action->coding.zero));
      for_each_cell([&, scale = splat(action->scale)](int r, int c) { x[r][c] = (x[r][c] - origin) * scale; });
    } else if (action->kind == Action::Kind::add_bytes) {
      read_tile<1, IsWhole>(targets.residual, columns,
                            [&, decode = Decoder(action->coding), scale = splat(action->scale)](
                                int r, int c, const std::byte* from) { x[r][c] += decode(from) * scale; });
    } else {
      read_tile<4, IsWhole>(targets.residual, columns,
                            [&](int r, int c, const std::byte* from) { x[r][c] += load_floats(from); });
    }
  }
  if (epilogue.result == DType::float32) return store_words<IsWhole>(x, targets.out, columns);
  round_to_levels(x, epilogue.levels);
  const Ints lowest = splat(rounder_bits + epilogue.levels.low - epilogue.levels.zero);
  const auto offset = static_cast<uint8_t>(epilogue.levels.low);
  write_tile<1, IsWhole>(targets.out, columns, [&](int r, std::byte* to) SAMPAN_INLINE_LAMBDA {
    unroll<tile_vectors / 2>([&](int c) SAMPAN_INLINE_LAMBDA {
      store_narrowed(to + 2 * c * lanes, bits_as<Ints>(x[r][2 * c]) - lowest, bits_as<Ints>(x[r][2 * c + 1]) - lowest,
                     offset);
    });
  });
}

/// Narrow tiles are few, so they share one copy of the actions.
SAMPAN_TILE inline void run_actions_on_narrow(const FloatTile& spilled, const ByteEpilogue& epilogue, Targets targets,
                                              Columns columns) {
  FloatTile x;
  for_each_cell([&](int r, int c) { x[r][c] = spilled[r][c]; });
  run_actions<false>(x, epilogue, targets, columns);
}

SAMPAN_INLINE void finish(FloatTile& x, const ByteEpilogue& epilogue, Targets targets, Columns columns) {
  if (__builtin_expect(columns.count == tile_width, 1)) return run_actions<true>(x, epilogue, targets, columns);
  FloatTile spilled;
  for_each_cell([&](int r, int c) { spilled[r][c] = x[r][c]; });
  run_actions_on_narrow(spilled, epilogue, targets, columns);
}

SAMPAN_INLINE void finish(const SumTile& sums, const ByteEpilogue& epilogue, Targets targets, Columns columns) {
  if (epilogue.result == DType::int32) {
    return columns.count == tile_width ? store_words<true>(sums, targets.out, columns)
                                       : store_words<false>(sums, targets.out, columns);
  }
  FloatTile x;
  for_each_cell([&](int r, int c) { x[r][c] = __builtin_convertvector(bits_as<Ints>(sums[r][c]), Floats); });
  scale_columns(x, epilogue.gains + columns.column, epilogue.shifts + columns.column);
  finish(x, epilogue, targets, columns);
}

}  // namespace sampan::cpu::SAMPAN_ISA
