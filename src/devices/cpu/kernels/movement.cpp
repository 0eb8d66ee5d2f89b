// Copying, transposing, converting and packing.
#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

SAMPAN_INLINE void copy_bytes(char* to, const char* from, int64_t bytes) {
  if (bytes < vector_bytes) return copy_few<vector_bytes / 2>(to, from, bytes);
  if (bytes >= 2048) return static_cast<void>(__builtin_memcpy(to, from, bytes));
  for (int64_t i = 0; i + vector_bytes < bytes; i += vector_bytes) store(to + i, load(from + i));
  store(to + bytes - vector_bytes, load(from + bytes - vector_bytes));
}

/// Transposes `Width` runs of four 32-bit elements into four runs of `Width`. Loading each half of a register from its
/// own run leaves only shuffles within 128 bits, which are cheap everywhere.
template <int Width>
SAMPAN_INLINE void transpose_block(const float* from, int64_t from_step, float* to, int64_t to_step) {
  using V = Vector<float, Width>;
  V in[4];
  unroll<4>([&](int i) {
    const auto run = [&](int64_t j) { return load<float, 4>(from + j * from_step); };
    if constexpr (Width == 4) {
      in[i] = run(i);
    } else {
      in[i] = __builtin_shufflevector(run(i), run(i + 4), 0, 1, 2, 3, 4, 5, 6, 7);
    }
  });
  const auto interleave = []<int From>(V a, V b, std::integral_constant<int, From>) {
    if constexpr (Width == 4) {
      return __builtin_shufflevector(a, b, From, From + 4, From + 1, From + 5);
    } else {
      return __builtin_shufflevector(a, b, From, From + 8, From + 1, From + 9, From + 4, From + 12, From + 5,
                                     From + 13);
    }
  };
  constexpr std::integral_constant<int, 0> low;
  constexpr std::integral_constant<int, 2> high;
  const V even[2] = {interleave(in[0], in[2], low), interleave(in[0], in[2], high)};
  const V odd[2] = {interleave(in[1], in[3], low), interleave(in[1], in[3], high)};
  unroll<2>([&](int i) {
    store(to + 2 * i * to_step, interleave(even[i], odd[i], low));
    store(to + (2 * i + 1) * to_step, interleave(even[i], odd[i], high));
  });
}

/// At least four rows and `Width` columns; the last block of each overlaps the one before it.
template <int Width>
SAMPAN_TILE void transpose_floats(const float* in, int64_t column_step, Plane out) {
  // Blocks of columns keep the lines of both sides in cache while all their elements are used.
  constexpr int64_t block = 32;
  for (int64_t first = 0; first < out.columns; first += block) {
    for (int64_t next_row = 0; next_row < out.rows; next_row += 4) {
      const int64_t r = min(next_row, out.rows - 4);
      for (int64_t next = first; next < min(first + block, out.columns); next += Width) {
        const int64_t c = min(next, out.columns - Width);
        transpose_block<Width>(in + r + c * column_step, column_step,
                               static_cast<float*>(out.data) + r * out.row_step + c, out.row_step);
      }
    }
  }
}

template <class T>
void copy_elements(Matrix from, Plane out) {
  // Blocks keep the lines of both sides in cache while all their elements are used.
  constexpr int64_t block = 64 / sizeof(T) < 16 ? 16 : 64 / sizeof(T);
  const T* in = static_cast<const T*>(from.data);
  T* to = static_cast<T*>(out.data);
  for (int64_t first_column = 0; first_column < out.columns; first_column += block) {
    const int64_t end = min(first_column + block, out.columns);
    for (int64_t r = 0; r < out.rows; ++r) {
      for (int64_t c = first_column; c < end; ++c)
        __builtin_memcpy(to + r * out.row_step + c, in + r * from.row_step + c * from.column_step, sizeof(T));
    }
  }
}

/// Between the exponent biases of float32 and float16.
constexpr int32_t exponent_gap = (127 - 15) << 23;

/// No step of this, or of `to_float16`, depends on whether denormals are flushed.
SAMPAN_INLINE Floats from_float16(Halves halves) {
  const Ints bits = __builtin_convertvector(halves, Ints);
  const Ints rest = bits & 0x7FFF;
  const Ints denormal = bits_as<Ints>(__builtin_convertvector(rest, Floats) * 0x1p-24F);
  const Ints normal = (rest << 13) + exponent_gap + ((rest >= 0x7C00) & exponent_gap);
  return bits_as<Floats>((rest < 0x400 ? denormal : normal) | ((bits > 0x7FFF) & INT32_MIN));
}

SAMPAN_INLINE Halves to_float16(Floats x) {
  const Ints rest = bits_as<Ints>(x) & INT32_MAX;
  // Beside 1/2, the last place of a float32 is worth that of a denormal float16, so the sum rounds it.
  const Ints denormal = bits_as<Ints>(bits_as<Floats>(rest) + 0.5F) - bits_as<Ints>(splat(0.5F));
  const Ints normal = (rest - exponent_gap + 0xFFF + (rest >> 13 & 1)) >> 13;
  const Ints beyond = 0x7C00 | ((rest > 0x7F800000) & 0x200);  // infinity, or NaN
  const Ints magnitude = rest < exponent_gap + (1 << 23) ? denormal : normal < 0x7C00 ? normal : beyond;
  return __builtin_convertvector(magnitude | (bits_as<Ints>(x) >> 16 & 0x8000), Halves);
}

/// Converts whole vectors; a row's short end goes through a buffer.
template <class From, class To, class Convert>
void convert_rows(Matrix from, Plane out, Convert convert) {
  for (int64_t r = 0; r < out.rows; ++r) {
    const From* in = static_cast<const From*>(from.data) + r * from.row_step;
    To* to = static_cast<To*>(out.data) + r * out.row_step;
    for_each_vector(out.columns, [&](int64_t i, auto count) SAMPAN_INLINE_LAMBDA {
      Vector<From, lanes> x{};
      copy_few<sizeof x>(&x, in + i, count * int64_t{sizeof(From)});
      store_first(to + i, convert(x), count);
    });
  }
}

template <class Byte>
void pack_pairs(int64_t width, Matrix from, int64_t depth, int64_t count, std::int16_t* to) {
  const Byte* in = static_cast<const Byte*>(from.data);
  for (int64_t k = 0; k < depth; k += 2, to += 2 * width) {
    const Byte* even = in + k * from.row_step;
    const bool has_odd = k + 1 < depth;
    int64_t j = 0;
    for (; has_odd && from.column_step == 1 && j + lanes <= count; j += lanes) {
      const auto wide = [](const Byte* bytes) {
        return __builtin_convertvector(__builtin_convertvector(load<Byte, lanes>(bytes), Vector<std::int16_t, lanes>),
                                       Ints);
      };
      const auto pairs = (wide(even + j) & 0xFFFF) | wide(even + from.row_step + j) << 16;
      __builtin_memcpy(to + 2 * j, &pairs, sizeof pairs);
    }
    for (; j < count; ++j) {
      to[2 * j] = even[j * from.column_step];  // NOLINT(bugprone-signed-char-misuse): these bytes are numbers
      to[2 * j + 1] = has_odd ? even[from.row_step + j * from.column_step] : 0;
    }
  }
}

}  // namespace

void copy(int64_t element_size, Matrix from, Plane out) {
  if (from.column_step == 1 && out.columns * element_size == 8) {
    for (int64_t r = 0; r < out.rows; ++r) {
      __builtin_memcpy(static_cast<char*>(out.data) + r * out.row_step * element_size,
                       static_cast<const char*>(from.data) + r * from.row_step * element_size, 8);
    }
    return;
  }
  if (from.column_step == 1 || out.columns == 1) {
    const int64_t bytes = out.columns * element_size;
    for (int64_t r = 0; r < out.rows; ++r) {
      copy_bytes(static_cast<char*>(out.data) + r * out.row_step * element_size,
                 static_cast<const char*>(from.data) + r * from.row_step * element_size, bytes);
    }
    return;
  }
  if (constexpr int width = lanes < 8 ? 4 : 8;
      element_size == 4 && from.row_step == 1 && out.rows >= 4 && out.columns >= 4) {
    return (out.columns >= width ? transpose_floats<width> : transpose_floats<4>)(static_cast<const float*>(from.data),
                                                                                  from.column_step, out);
  }
  switch (element_size) {
    case 1: return copy_elements<std::uint8_t>(from, out);
    case 2: return copy_elements<std::uint16_t>(from, out);
    case 4: return copy_elements<float>(from, out);
    default: return copy_elements<std::uint64_t>(from, out);
  }
}

void convert(DType from_dtype, DType to_dtype, Matrix from, Plane out) {
  const auto to_int16 = [](auto bytes) { return __builtin_convertvector(bytes, Vector<std::int16_t, lanes>); };
  if (to_dtype == DType::bfloat16)
    return convert_rows<float, std::uint16_t>(from, out, [](Floats x) { return narrowed(x); });
  if (from_dtype == DType::bfloat16)
    return convert_rows<std::uint16_t, float>(from, out, [](Halves x) { return widened(x); });
  if (to_dtype == DType::float16)
    return convert_rows<float, std::uint16_t>(from, out, [](Floats x) { return to_float16(x); });
  if (from_dtype == DType::float16)
    return convert_rows<std::uint16_t, float>(from, out, [](Halves x) { return from_float16(x); });
  if (from_dtype == DType::int8) return convert_rows<std::int8_t, std::int16_t>(from, out, to_int16);
  convert_rows<std::uint8_t, std::int16_t>(from, out, to_int16);
}

void pack_panels(int64_t width, Matrix from, DType dtype, int64_t depth, int64_t columns, void* to) {
  const bool in_pairs = dtype == DType::int8 || dtype == DType::uint8;
  const int64_t size = in_pairs ? 1 : dtype == DType::bfloat16 ? 2 : dtype == DType::float32 ? 4 : 8;
  const int64_t panel_bytes = in_pairs ? (depth + 1) / 2 * width * 4 : depth * width * size;
  char* panel = static_cast<char*>(to);
  for (int64_t first = 0; first < columns; first += width, panel += panel_bytes) {
    const int64_t count = min(width, columns - first);
    if (count < width) __builtin_memset(panel, 0, panel_bytes);
    const Matrix part{static_cast<const char*>(from.data) + first * from.column_step * size, from.row_step,
                      from.column_step};
    if (in_pairs) {
      (dtype == DType::int8
           ? pack_pairs<std::int8_t>
           : pack_pairs<std::uint8_t>)(width, part, depth, count, reinterpret_cast<std::int16_t*>(panel));
    } else {
      copy(size, part, {depth, count, panel, width});
    }
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
