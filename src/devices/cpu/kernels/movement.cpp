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

/// Transposes a 4 x 4 block of 32-bit elements. Every instruction set does this well in 128-bit registers.
SAMPAN_INLINE void transpose_block(const float* from, int64_t from_step, float* to, int64_t to_step) {
  Vector<float, 4> in[4];
  unroll<4>([&](int i) { in[i] = load<float, 4>(from + i * from_step); });
#ifdef __x86_64__
  _MM_TRANSPOSE4_PS(in[0], in[1], in[2], in[3]);
  unroll<4>([&](int i) { store(to + i * to_step, in[i]); });
#else
  const float32x4x2_t even = vzipq_f32(in[0], in[2]);
  const float32x4x2_t odd = vzipq_f32(in[1], in[3]);
  unroll<4>([&](int i) { store(to + i * to_step, vzipq_f32(even.val[i / 2], odd.val[i / 2]).val[i % 2]); });
#endif
}

template <class T>
void copy_elements(Matrix from, Plane out) {
  // Blocks keep the lines of both sides in cache while all their elements are used.
  constexpr int64_t block = 64 / sizeof(T) < 16 ? 16 : 64 / sizeof(T);
  const T* in = static_cast<const T*>(from.data);
  T* to = static_cast<T*>(out.data);
  for (int64_t first_column = 0; first_column < out.columns; first_column += block) {
    const int64_t end = min(first_column + block, out.columns);
    int64_t r = 0;
    if constexpr (std::is_same_v<T, float>) {
      for (; from.row_step == 1 && end - first_column >= 4 && r + 4 <= out.rows; r += 4) {
        for (int64_t next = first_column; next < end; next += 4) {
          const int64_t c = min(next, end - 4);
          transpose_block(in + r + c * from.column_step, from.column_step, to + r * out.row_step + c, out.row_step);
        }
      }
    }
    for (; r < out.rows; ++r) {
      for (int64_t c = first_column; c < end; ++c)
        __builtin_memcpy(to + r * out.row_step + c, in + r * from.row_step + c * from.column_step, sizeof(T));
    }
  }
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
