// The product of two matrices of bytes.
//
// The rows of A are staged as int8 around a centre near their mean, and B is packed in the type that `dot` takes. What
// these offsets and the zero points add is taken out again through the sums of each row and column.
//
// Without VNNI, x86 sums each pair of products in 16 bits, which is exact if the pair of A sums to at most 128 in size.
// Centred activations nearly always do. Staging finds the groups of four that do not, leaves their low two bits in
// place, and lists the rest as extra steps that count fourfold. So nothing saturates, at twice the time at worst.
#pragma once

#include "devices/cpu/kernels/integer/epilogue.h"

namespace sampan::cpu::SAMPAN_ISA {

constexpr int64_t quad_bytes = tile_width * 4;  ///< of one step of a panel
constexpr int64_t most_block_bytes = 16 << 10;  ///< of the panels that stay in the level-1 cache together

/// A panel is this, then four rows of each column at a time.
struct PanelHead {
  std::uint32_t sums[tile_width];           ///< of each column less its zero point
  std::uint32_t negated_zeros[tile_width];  ///< in the packed type
};

/// A staged tile is this, then its rows, then its extra steps.
struct alignas(64) TileHead {
  std::uint32_t sums[tile_rows];  ///< of each centred row
  int32_t centre;                 ///< as a uint8
  int32_t extra_count;
};

struct ExtraStep {
  int32_t quad;
  int32_t values[tile_rows];
};

SAMPAN_INLINE int64_t quads_in(int64_t depth) { return (depth + 3) / 4; }
SAMPAN_INLINE int64_t staged_row_bytes(int64_t depth) {
  return (depth + vector_bytes - 1) / vector_bytes * vector_bytes;
}

inline int64_t panel_bytes(int64_t depth) { return int64_t{sizeof(PanelHead)} + quads_in(depth) * quad_bytes; }

inline int64_t tile_bytes(int64_t depth) {
  int64_t bytes = int64_t{sizeof(TileHead)} + tile_rows * staged_row_bytes(depth);
#ifdef SAMPAN_PAIRS_SATURATE
  bytes += quads_in(depth) * int64_t{sizeof(ExtraStep)};
#endif
  return (bytes + 63) / 64 * 64;
}

/// Rows `k` to `k + 4` of up to a vector of columns, with zeros where there are none.
SAMPAN_INLINE Words gather_quads(Matrix from, int64_t k, int64_t depth, int64_t column, int64_t columns) {
  const uint8_t* corner = static_cast<const uint8_t*>(from.data) + k * from.row_step + column * from.column_step;
  const bool is_whole = k + 4 <= depth && column + lanes <= columns;
  Words quads{};
  if (is_whole && from.column_step == 1) {
    unroll<4>([&](int i) { quads |= bits_as<Words>(load_widened(corner + i * from.row_step)) << (8 * i); });
  } else if (is_whole && from.row_step == 1) {
    unroll<lanes>([&](int j) { quads[j] = bits_as<Words>(splat_quad(corner + j * from.column_step))[0]; });
  } else {
    for (int64_t j = 0; j < min(lanes, columns - column); ++j) {
      for (int64_t i = 0; i < min(4, depth - k); ++i)
        quads[j] |= std::uint32_t{corner[i * from.row_step + j * from.column_step]} << (8 * i);
    }
  }
  return quads;
}

inline void pack(Matrix from, bool is_signed, const uint8_t* zeros, int64_t zero_step, int64_t depth, int64_t columns,
                 std::byte* to) {
  const uint8_t flip = flip_of(is_signed != weights_are_signed);
  for (int64_t first = 0; first < columns; first += tile_width, to += panel_bytes(depth)) {
    Words sums[tile_vectors] = {};
    for (int64_t k = 0; k < depth; k += 4) {
      const std::uint32_t flips = flip * 0x01010101U >> (8 * max(k + 4 - depth, 0));
      unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
        const auto quads = bits_as<Bytes>(gather_quads(from, k, depth, first + c * lanes, columns) ^ flips);
        store(to + sizeof(PanelHead) + k * tile_width + c * vector_bytes, quads);
        sums[c] = dot(sums[c], quads, Bytes{} + 1);
      });
    }
    auto& head = *reinterpret_cast<PanelHead*>(to);
    for (int64_t j = 0; j < tile_width; ++j) {
      const uint8_t byte = zeros[min(first + j, columns - 1) * zero_step] ^ flip;
      head.negated_zeros[j] = weights_are_signed ? -static_cast<std::int8_t>(byte) : -byte;
      head.sums[j] = sums[j / lanes][j % lanes] + static_cast<std::uint32_t>(depth) * head.negated_zeros[j];
    }
  }
}

#ifdef SAMPAN_PAIRS_SATURATE
/// One bit for each lane that is not zero.
SAMPAN_INLINE std::uint32_t nonzero_lanes(Words v) {
#if defined(SAMPAN_EMULATE_AVX512)
  return simde_mm512_test_epi32_mask(bits_as<Register>(v), bits_as<Register>(v));
#elif SAMPAN_VECTOR_BYTES == 64
  return _mm512_test_epi32_mask(bits_as<Register>(v), bits_as<Register>(v));
#else
  return _mm256_movemask_ps(bits_as<Floats>(v == 0)) ^ 0xFF;
#endif
}

/// Centres a vector of each row, given as uint8, and adds its centred sums. Lists what could saturate from `extra` on.
SAMPAN_INLINE void centre_rows(Bytes (&rows)[tile_rows], Words (&sums)[tile_rows], uint8_t centre, int64_t quad,
                               ExtraStep*& extra) {
  using Pairs = Vector<std::uint16_t>;
  // Both tests shift their range to start at zero, so that one unsigned maximum sees either end.
  const auto least = static_cast<uint8_t>(max(centre - 128, 0));
  const auto span = static_cast<uint8_t>(min(centre + 127, 255) - least);
  Bytes widest{};
  Pairs widest_pair{};
  unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA {
    const Shorts pairs = pair_products(rows[r], Bytes{} + 1) - static_cast<std::int16_t>(2 * centre);
    sums[r] = dot_pairs(sums[r], pairs, Shorts{} + 1);
    const Pairs shifted_pairs = bits_as<Pairs>(pairs) + 128;
    const Bytes shifted = rows[r] - least;
    widest_pair = shifted_pairs > widest_pair ? shifted_pairs : widest_pair;
    widest = shifted > widest ? shifted : widest;
  });
  const Words excess = bits_as<Words>(widest > span) | bits_as<Words>(widest_pair > 256);
  std::uint32_t unsafe = nonzero_lanes(excess);
  if (__builtin_expect(unsafe == 0, 1)) return unroll<tile_rows>([&](int r) { rows[r] -= centre; });
  int32_t quarters[tile_rows][lanes];
  unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA {
    store(quarters[r], (rows[r] >> 2) - static_cast<uint8_t>(centre / 4));
    rows[r] = bits_as<Bytes>(excess == 0 ? bits_as<Words>(rows[r] - centre) : bits_as<Words>(rows[r] & 3));
  });
  do {
    const int lane = __builtin_ctz(unsafe);
    extra->quad = static_cast<int32_t>(quad + lane);
    unroll<tile_rows>([&](int r) { extra->values[r] = quarters[r][lane]; });
    ++extra;
  } while ((unsafe &= unsafe - 1) != 0);
}

/// A multiple of 4, and far enough from the ends that a run of them fits.
SAMPAN_INLINE uint8_t centre_near(int32_t typical) { return min(max(typical, 64), 192) & ~3; }
#else
SAMPAN_INLINE void centre_rows(Bytes (&rows)[tile_rows], Words (&sums)[tile_rows], uint8_t centre, int64_t,
                               ExtraStep*&) {
  unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA {
    rows[r] -= centre;
    sums[r] = dot(sums[r], Bytes{} + 1, rows[r]);
  });
}

SAMPAN_INLINE uint8_t centre_near(int32_t) { return 128; }
#endif

SAMPAN_TILE inline void stage(const uint8_t* const* from, int64_t depth, bool is_signed, int32_t& typical,
                              std::byte* to) {
  const uint8_t flip = flip_of(is_signed);
  const uint8_t centre = centre_near(typical + flip);
  const int64_t step = staged_row_bytes(depth);
  std::byte* staged = to + sizeof(TileHead);
  auto* const extras = reinterpret_cast<ExtraStep*>(staged + tile_rows * step);
  ExtraStep* extra = extras;
  const uint8_t* sources[tile_rows];
  unroll<tile_rows>([&](int r) { sources[r] = from[r]; });
  Words sums[tile_rows] = {};
  const auto stage_vector = [&](int64_t k, auto fetch) SAMPAN_INLINE_LAMBDA {
    Bytes rows[tile_rows];
    unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA { rows[r] = fetch(sources[r] + k); });
    centre_rows(rows, sums, centre, k / 4, extra);
    unroll<tile_rows>([&](int r) { store(staged + r * step + k, rows[r]); });
  };
  int64_t k = 0;
  for (; k + vector_bytes <= depth; k += vector_bytes)
    stage_vector(k, [&](const uint8_t* at) { return load(at) ^ flip; });
  if (k < depth) {
    Bytes index{};
    unroll<vector_bytes>([&](int i) { index[i] = i; });
    stage_vector(k, [&, is_inside = index < static_cast<uint8_t>(depth - k)](const uint8_t* at) SAMPAN_INLINE_LAMBDA {
      const auto bytes = bits_as<Bytes>(load_first(reinterpret_cast<const int32_t*>(at), quads_in(depth - k)));
      return is_inside ? bytes ^ flip : Bytes{} + centre;
    });
  }
  auto& head = *reinterpret_cast<TileHead*>(to);
  unroll<tile_rows>([&](int r) { head.sums[r] = sum_lanes(sums[r])[0]; });
  head.centre = centre;
  head.extra_count = static_cast<int32_t>(extra - extras);
  const auto mean = static_cast<float>(static_cast<int32_t>(head.sums[tile_rows - 1])) / static_cast<float>(depth);
  typical = centre - flip + static_cast<int32_t>(mean);
}

/// Walks ahead of the tiles with prefetches, so that cold weights arrive in time.
struct Lookahead {
  const std::byte* next;
  int64_t step;
};

SAMPAN_INLINE void sum_tile(SumTile& sums, const std::byte* tile, const std::byte* panel, int64_t depth, int32_t zero,
                            Lookahead& ahead) {
  const auto& head = *reinterpret_cast<const TileHead*>(tile);
  const auto& columns = *reinterpret_cast<const PanelHead*>(panel);
  const Words off_centre = splat(static_cast<std::uint32_t>(head.centre - zero));
  unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA {
    const Words by_column = load(columns.sums + c * lanes) * off_centre;
    const Words negated_zeros = load(columns.negated_zeros + c * lanes);
    unroll<tile_rows>([&](int r) { sums[r][c] = by_column + negated_zeros * splat(head.sums[r]); });
  });

  const auto* const quads = reinterpret_cast<const uint8_t*>(panel + sizeof(PanelHead));
  const int64_t step = staged_row_bytes(depth);
  const std::byte* a = tile + sizeof(TileHead);
  const uint8_t* b = quads;
  const uint8_t* const end = quads + quads_in(depth) * quad_bytes;
  const auto add_quad = [&](int quad) SAMPAN_INLINE_LAMBDA {
    Bytes weights[tile_vectors];
    unroll<tile_vectors>([&](int c) { weights[c] = pinned(load(b + quad * quad_bytes + c * vector_bytes)); });
    unroll<tile_rows>([&](int r) SAMPAN_INLINE_LAMBDA {
      const Bytes values = splat_quad(a + r * step + 4 * quad);
      unroll<tile_vectors>([&](int c) SAMPAN_INLINE_LAMBDA { sums[r][c] = dot(sums[r][c], weights[c], values); });
    });
  };
  if (quads_in(depth) % 2 != 0) {
    add_quad(0);
    a += 4;
    b += quad_bytes;
  }
  for (; b != end; a = pinned(a + 8), b = pinned(b + 2 * quad_bytes)) {
    __builtin_prefetch(ahead.next, 0, 2);
    ahead.next = pinned(ahead.next + ahead.step);
    add_quad(0);
    add_quad(1);
  }

#ifdef SAMPAN_PAIRS_SATURATE
  const auto* extra = reinterpret_cast<const ExtraStep*>(tile + sizeof(TileHead) + tile_rows * step);
  for (const ExtraStep* last = extra + head.extra_count; extra != last; ++extra) {
    for_each_cell([&](int r, int c) SAMPAN_INLINE_LAMBDA {
      const Bytes weights = load(quads + extra->quad * quad_bytes + c * vector_bytes);
      sums[r][c] = dot_pairs(sums[r][c], pair_products(weights, splat_quad(&extra->values[r])), Shorts{} + 4);
    });
  }
#endif
}

SAMPAN_TILE inline void multiply(const Product& product) {
  const Product p = product;
  const int64_t panel_step = panel_bytes(p.depth);
  const int64_t tile_step = tile_bytes(p.depth);
  const int64_t block_panels = max(most_block_bytes / panel_step, 1);
  const int32_t zero = flipped_zero(p.coding);
  const std::byte* block = p.panels;
  for (int64_t first = p.first_column; first < p.end_column; first += block_panels * tile_width) {
    const int64_t end = min(first + block_panels * tile_width, p.end_column);
    const std::byte* next_block = block + block_panels * panel_step;
    // Each tile asks for its share of the next block.
    Lookahead ahead =
        end < p.end_column ? Lookahead{next_block, (2 * quad_bytes + p.tiles) / p.tiles} : Lookahead{block, 0};
    for (int64_t tile = 0; tile < p.tiles; ++tile) {
      const Targets targets{p.targets.out + tile * tile_rows, p.targets.residual + tile * tile_rows};
      const std::byte* panel = block;
      for (int64_t column = first; column < end; column += tile_width, panel += panel_step) {
        SumTile sums;
        sum_tile(sums, p.staged + tile * tile_step, panel, p.depth, zero, ahead);
        finish(sums, *p.epilogue, targets, {column, min(end - column, tile_width)});
      }
    }
    block = next_block;
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
