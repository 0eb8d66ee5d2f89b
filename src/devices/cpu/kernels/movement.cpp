// Copying, transposing, converting and packing.
#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

/// From here on the C library is quicker: it writes whole cache lines without reading them first.
constexpr int library_bytes = 2048;

SAMPAN_INLINE void copy_bytes(char* to, const char* from, int64_t bytes) {
  if (bytes < vector_bytes) return copy_few<vector_bytes / 2>(to, from, bytes);
  if (bytes >= library_bytes) return static_cast<void>(__builtin_memcpy(to, from, bytes));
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
  const int64_t block = max(32, 4096 / out.rows / 32 * 32);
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

/// Transposes a square of 16 bytes by 16 bytes' worth of rows. Each round is a perfect shuffle of the rows' elements.
template <class T>
SAMPAN_INLINE void transpose_square(const T* from, int64_t from_step, T* to, int64_t to_step) {
  constexpr int side = 16 / sizeof(T);
  using V = Vector<T, side>;
  const auto zip = []<int First, int... I>(V a, V b, std::integral_constant<int, First>,
                                           std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(a, b, (First + I / 2 + I % 2 * side)...);
  };
  constexpr std::make_integer_sequence<int, side> each;
  V rows[side];
  unroll<side>([&](int i) { rows[i] = load<T, side>(from + i * from_step); });
  unroll<__builtin_ctz(side)>([&](int) {
    V next[side];
    unroll<side / 2>([&](int i) {
      next[2 * i] = zip(rows[i], rows[i + side / 2], std::integral_constant<int, 0>(), each);
      next[2 * i + 1] = zip(rows[i], rows[i + side / 2], std::integral_constant<int, side / 2>(), each);
    });
    unroll<side>([&](int i) { rows[i] = next[i]; });
  });
  unroll<side>([&](int i) { store(to + i * to_step, rows[i]); });
}

/// At least a square's side of rows and columns; the last square of each overlaps the one before it.
template <class T>
SAMPAN_TILE void transpose_squares(const T* in, int64_t column_step, Plane out) {
  constexpr int64_t side = 16 / sizeof(T);
  constexpr int64_t block = 128 / sizeof(T);
  for (int64_t first = 0; first < out.columns; first += block) {
    for (int64_t next_row = 0; next_row < out.rows; next_row += side) {
      const int64_t r = min(next_row, out.rows - side);
      for (int64_t next = first; next < min(first + block, out.columns); next += side) {
        const int64_t c = min(next, out.columns - side);
        transpose_square(in + r + c * column_step, column_step, static_cast<T*>(out.data) + r * out.row_step + c,
                         out.row_step);
      }
    }
  }
}

/// Reads every `Step`th element. The compiler vectorises that, and `weave`, for a known step.
template <int Step, class T>
bool copy_in_steps(const T* in, Matrix from, T* to, Plane out) {
  if (from.column_step != Step || out.columns < 4 * Step) return false;
  for (int64_t r = 0; r < out.rows; ++r, in += from.row_step, to += out.row_step) {
#pragma omp simd
    for (int64_t c = 0; c < out.columns; ++c) to[c] = in[c * Step];
  }
  return true;
}

/// Weaves `Step` rows into one.
template <int Step, class T>
bool weave(const T* in, Matrix from, T* to, Plane out) {
  if (out.columns != Step || out.row_step != Step || from.row_step != 1) return false;
#pragma omp simd
  for (int64_t r = 0; r < out.rows; ++r)
    unroll<Step>([&](int c) SAMPAN_INLINE_LAMBDA { to[r * Step + c] = in[r + c * from.column_step]; });
  return true;
}

template <class T>
void copy_elements(Matrix from, Plane out) {
  // Blocks keep the lines of both sides in cache while all their elements are used.
  constexpr int64_t block = 64 / sizeof(T) < 16 ? 16 : 64 / sizeof(T);
  const T* in = static_cast<const T*>(from.data);
  T* to = static_cast<T*>(out.data);
  if (from.column_step == 0 && out.columns >= lanes_of<T>) {
    for (int64_t r = 0; r < out.rows; ++r) {
      const T value = load<T, 1>(in + r * from.row_step)[0];
      if (value == 0 && out.columns * sizeof(T) >= library_bytes) {
        __builtin_memset(to + r * out.row_step, 0, out.columns * sizeof(T));
        continue;
      }
      const Vector<T> same = splat(value);
      for (int64_t c = 0; c < out.columns; c += lanes_of<T>)
        store(to + r * out.row_step + min(c, out.columns - lanes_of<T>), same);
    }
    return;
  }
  if (copy_in_steps<-1>(in, from, to, out) || copy_in_steps<2>(in, from, to, out) ||
      copy_in_steps<3>(in, from, to, out) || weave<2>(in, from, to, out) || weave<3>(in, from, to, out))
    return;
  if (from.row_step == 1 && min(out.rows, out.columns) * sizeof(T) >= 16)
    return transpose_squares(in, from.column_step, out);
  for (int64_t first_column = 0; first_column < out.columns; first_column += block) {
    const int64_t end = min(first_column + block, out.columns);
    for (int64_t r = 0; r < out.rows; ++r) {
      for (int64_t c = first_column; c < end; ++c)
        __builtin_memcpy(to + r * out.row_step + c, in + r * from.row_step + c * from.column_step, sizeof(T));
    }
  }
}

#if defined(__F16C__) && !defined(SAMPAN_EMULATE_AVX512)
SAMPAN_INLINE Floats from_float16(Halves halves) {
  return SAMPAN_X86(cvtph_ps)(bits_as<Vector<long long, lanes / 4>>(halves));
}

SAMPAN_INLINE Halves to_float16(Floats x) {
  return bits_as<Halves>(SAMPAN_X86(cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)));
}
#else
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
#endif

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
      element_size == 4 && from.row_step == 1 && from.column_step != 0 && out.rows >= 4 && out.columns >= 4) {
    return (out.columns >= width ? transpose_floats<width> : transpose_floats<4>)(static_cast<const float*>(from.data),
                                                                                  from.column_step, out);
  }
  switch (element_size) {
    case 1: return copy_elements<std::uint8_t>(from, out);
    case 2: return copy_elements<std::uint16_t>(from, out);
    case 4: return copy_elements<std::uint32_t>(from, out);
    default: return copy_elements<std::uint64_t>(from, out);
  }
}

void convert(DType from_dtype, DType to_dtype, Matrix from, Plane out) {
  if (to_dtype == DType::bfloat16)
    return convert_rows<float, std::uint16_t>(from, out, [](Floats x) { return narrowed(x); });
  if (from_dtype == DType::bfloat16)
    return convert_rows<std::uint16_t, float>(from, out, [](Halves x) { return widened(x); });
  if (to_dtype == DType::float16)
    return convert_rows<float, std::uint16_t>(from, out, [](Floats x) { return to_float16(x); });
  convert_rows<std::uint16_t, float>(from, out, [](Halves x) { return from_float16(x); });
}

void pack_panels(int64_t width, Matrix from, DType dtype, int64_t depth, int64_t columns, void* to) {
  const int64_t size = dtype == DType::bfloat16 ? 2 : dtype == DType::float32 ? 4 : 8;
  const int64_t panel_bytes = depth * width * size;
  char* panel = static_cast<char*>(to);
  for (int64_t first = 0; first < columns; first += width, panel += panel_bytes) {
    const int64_t count = min(width, columns - first);
    if (count < width) __builtin_memset(panel, 0, panel_bytes);
    const Matrix part{static_cast<const char*>(from.data) + first * from.column_step * size, from.row_step,
                      from.column_step};
    copy(size, part, {depth, count, panel, width});
  }
}

}  // namespace sampan::cpu::SAMPAN_ISA
