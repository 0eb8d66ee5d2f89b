// Elementwise kernels that read or write bytes.
#pragma once

#include "devices/cpu/kernels/integer/epilogue.h"

namespace sampan::cpu::SAMPAN_ISA {

/// The rows of a tile are consecutive pieces of the plane. A row's last piece overlaps the one before it.
SAMPAN_TILE inline void map(const Mapping& mapping) {
  const Mapping m = mapping;
  const ByteEpilogue& epilogue = *m.epilogue;
  const int64_t in_size = m.reads_bytes ? 1 : 4;
  const int64_t out_size = epilogue.result == DType::float32 ? 4 : 1;
  int64_t residual_size = 1;
  for (int64_t i = 0; i < epilogue.action_count; ++i) {
    if (epilogue.actions[i].kind == Action::Kind::add_floats) residual_size = 4;
  }
  const Columns columns{0, min(m.out.columns, tile_width)};
  const int64_t last = m.out.columns - columns.count;
  const Decoder decode(m.coding);
  for (int64_t row = 0, next = 0; row < m.out.rows;) {
    const std::byte* in[tile_rows];
    const std::byte* residual[tile_rows];
    std::byte* out[tile_rows];
    const auto point = [&](int r, int64_t y, int64_t x) SAMPAN_INLINE_LAMBDA {
      in[r] = static_cast<const std::byte*>(m.in.data) + (y * m.in.row_step + x) * in_size;
      residual[r] = static_cast<const std::byte*>(m.residual.data) + (y * m.residual.row_step + x) * residual_size;
      out[r] = static_cast<std::byte*>(m.out.data) + (y * m.out.row_step + x) * out_size;
    };
    if (next + tile_rows * tile_width < m.out.columns) {
      unroll<tile_rows>([&](int r) { point(r, row, next + r * tile_width); });
      next += tile_rows * tile_width;
    } else {
      for (int r = 0; r < tile_rows; ++r) {
        point(r, min(row, m.out.rows - 1), min(next, last));
        next += tile_width;
        if (next < m.out.columns) continue;
        next = 0;
        ++row;
      }
    }
    ShortRows room;
    const std::byte* const* from = columns.count == tile_width ? in : room.gathered(in, 0, columns.count * in_size);
    FloatTile x;
    if (m.reads_bytes) {
      for_each_cell([&](int r, int c) { x[r][c] = decode(from[r] + c * lanes) * m.scale; });
    } else {
      for_each_cell([&](int r, int c) {
        __builtin_prefetch(in[r] + 2 * sizeof x + c * vector_bytes);  // a tile's loads come in one burst
        x[r][c] = load_floats(from[r] + c * vector_bytes);
      });
    }
    finish(x, epilogue, {out, residual}, columns);
  }
}

#if defined(__AVX2__)
/// A shuffle reads 16 entries, and gives zero for a negative index. So as the index drops by 16 at a time, an exclusive
/// or of the differences between neighbouring sixteens stops at the right one. The top bit chooses between two halves.
struct ByteTable {
  SAMPAN_INLINE explicit ByteTable(const uint8_t* entries) {
    for (int i = 0; i < 16; ++i) {
      auto part = load<uint8_t, 16>(entries + 16 * i);
      if (i % 8 != 0) part ^= load<uint8_t, 16>(entries + 16 * (i - 1));
      unroll<vector_bytes / 16>([&](int copy) { store(differences[i] + 16 * copy, part); });
    }
  }
  SAMPAN_INLINE Bytes operator()(Bytes x) const {
    Bytes index = x & 0x7F;
    Bytes halves[2] = {};
    unroll<8>([&](int i) SAMPAN_INLINE_LAMBDA {
      unroll<2>([&](int half) SAMPAN_INLINE_LAMBDA {
        const auto part = bits_as<Register>(load(differences[8 * half + i]));
        halves[half] =
            pinned(halves[half] ^ bits_as<Bytes>(SAMPAN_BYTES(shuffle_epi8)(part, bits_as<Register>(index))));
      });
      index = pinned(index - 16);
    });
    return bits_as<Vector<std::int8_t>>(x) < 0 ? halves[1] : halves[0];
  }

  alignas(vector_bytes) uint8_t differences[16][vector_bytes];
};
#elif defined(__aarch64__)
struct ByteTable {
  SAMPAN_INLINE explicit ByteTable(const uint8_t* entries) {
    unroll<4>([&](int i) { quarters[i] = vld1q_u8_x4(entries + 64 * i); });
  }
  SAMPAN_INLINE Bytes operator()(Bytes x) const {
    uint8x16_t found{};
    unroll<4>([&](int i) { found = vqtbx4q_u8(found, quarters[i], x - static_cast<uint8_t>(64 * i)); });
    return found;
  }

  uint8x16x4_t quarters[4];
};
#endif

SAMPAN_TILE inline void look_up(const uint8_t* entries, Matrix in, Plane out) {
#if defined(__AVX2__) || defined(__aarch64__)
  const ByteTable table(entries);
#endif
  for (int64_t r = 0; r < out.rows; ++r) {
    const uint8_t* from = static_cast<const uint8_t*>(in.data) + r * in.row_step;
    uint8_t* to = static_cast<uint8_t*>(out.data) + r * out.row_step;
    int64_t i = 0;
#if defined(__AVX2__) || defined(__aarch64__)
    for (; i + vector_bytes <= out.columns; i += vector_bytes) store(to + i, table(load(from + i)));
#endif
    for (; i < out.columns; ++i) to[i] = entries[from[i]];
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
