#include "devices/cpu/operators/folder.h"

#include <algorithm>

#include "ops/binary.h"

namespace sampan::cpu {

Folder::Folder(const Kernels& kernels, ir::Reduction reduction, DType dtype, int64_t divisor)
    : fold_line_(kernels.folding_loop(reduction, dtype)),
      dtype_(dtype),
      size_(static_cast<int64_t>(size_of(dtype))),
      divisor_(divisor) {
  using enum ir::BinaryFunction;
  constexpr std::array functions{add, add, maximum, minimum, multiply};
  combine_ = vector_pass(kernels, ir::Binary{functions.at(static_cast<size_t>(reduction))}, dtype);
}

void Folder::fold_rows(const std::byte* in, int64_t count, int64_t step, int64_t width, std::byte* out) const {
  if (count == 1) std::copy_n(in, width * size_, out);
  for (int64_t row = 1; row < count; ++row) combine_({{row == 1 ? in : out, in + row * step * size_}, out, width});
}

void Folder::fold(const std::byte* in, int64_t count, int64_t step, int64_t width, std::byte* out) const {
  constexpr int64_t long_row = 256;
  if (2 * step > long_row) {
    fold_rows(in, count, step, width, out);
  } else {
    // Short rows, which are whole, are taken several at a time. Their totals then meet in pairs.
    alignas(64) std::array<std::byte, long_row * sizeof(double)> totals;
    int64_t abreast = std::min(count, long_row / width);
    fold_rows(in, count / abreast, abreast * width, abreast * width, totals.data());
    const int64_t rest = count % abreast;
    combine_({{totals.data(), in + (count - rest) * width * size_}, totals.data(), rest * width});
    for (; abreast > 1; abreast -= abreast / 2)
      combine_({{totals.data(), totals.data() + (abreast - abreast / 2) * width * size_},
                totals.data(),
                abreast / 2 * width});
    std::copy_n(totals.data(), width * size_, out);
  }
  divide(out, width);
}

void Folder::fold_lines(const std::byte* in, int64_t count, int64_t lines, std::byte* out) const {
  fold_line_({.in = {in}, .out = out, .count = count, .lines = lines});
  divide(out, lines);
}

void Folder::divide(std::byte* out, int64_t count) const {
  for (int64_t i = 0; divisor_ != 1 && i < count; ++i) {
    if (dtype_ == DType::float64) {
      reinterpret_cast<double*>(out)[i] /= static_cast<double>(divisor_);
    } else {
      reinterpret_cast<int64_t*>(out)[i] /= divisor_;
    }
  }
}

}  // namespace sampan::cpu
