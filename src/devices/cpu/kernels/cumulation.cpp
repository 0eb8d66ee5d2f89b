// Running sums and ranges. Like the reference, they are kept in the widest type of their kind.
#include <type_traits>

#include "devices/cpu/kernels/functions.h"

namespace sampan::cpu::SAMPAN_ISA {
namespace {

template <class T>
using Widest = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

template <class Call>
void with_wide_type(DType dtype, Call call) {
  dtype == DType::float32   ? call(float())
  : dtype == DType::float64 ? call(double())
  : dtype == DType::int32   ? call(int32_t{0})
                            : call(int64_t{0});
}

}  // namespace

void accumulate(DType dtype, Matrix from, Plane out) {
  with_wide_type(dtype, [=]<class T>(T) {
    const T* in = static_cast<const T*>(from.data);
    T* to = static_cast<T*>(out.data);
    if (out.columns == 1) {
      Widest<T> sum = 0;
      for (int64_t r = 0; r < out.rows; ++r)
        to[r * out.row_step] = static_cast<T>(sum += static_cast<Widest<T>>(in[r * from.row_step]));
      return;
    }
    alignas(64) Widest<T> sums[most_accumulated_columns];
    __builtin_memset(sums, 0, out.columns * sizeof sums[0]);
    for (int64_t r = 0, columns = out.columns; r < out.rows; ++r) {
      const T* row = in + r * from.row_step;
      T* result = to + r * out.row_step;
#pragma omp simd
      for (int64_t c = 0; c < columns; ++c) result[c] = static_cast<T>(sums[c] += static_cast<Widest<T>>(row[c]));
    }
  });
}

void count_off(DType dtype, const void* start, const void* step, int32_t begin, int32_t end, void* out) {
  with_wide_type(dtype, [=]<class T>(T) {
    const auto first = static_cast<Widest<T>>(*static_cast<const T*>(start));
    const auto gap = static_cast<Widest<T>>(*static_cast<const T*>(step));
    T* to = static_cast<T*>(out);
#pragma omp simd
    for (int32_t i = begin; i < end; ++i) to[i] = static_cast<T>(first + static_cast<Widest<T>>(i) * gap);
  });
}

}  // namespace sampan::cpu::SAMPAN_ISA
