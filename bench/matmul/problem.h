// One stack of matrix products, described so that every engine can run it on the same memory.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "sampan/sampan.h"

namespace bench {

using std::int64_t;

/// x is [batch, heads, m, k], y is [batch, heads, k, n] and the result [batch, heads, m, n], as these flags lay them
/// out.
struct Problem {
  std::string group;
  std::string name;
  int64_t batch, heads, m, k, n;
  bool y_is_stored = false;  ///< one matrix for all, which an engine may pack beforehand
  bool y_is_shared = false;  ///< one matrix for all, fed on each call
  bool transpose_y = false;
  bool heads_inside = false;   ///< x and y are [batch, rows, heads * columns]
  bool heads_outside = false;  ///< so is the result

  using Strides = std::array<int64_t, 4>;
  bool has_one_y() const { return y_is_stored || y_is_shared; }
  Strides x_strides() const { return strides(m, k, heads_inside); }
  Strides out_strides() const { return strides(m, n, heads_outside); }
  Strides y_strides() const {
    Strides s = transpose_y ? strides(n, k, heads_inside) : strides(k, n, heads_inside);
    if (transpose_y) std::swap(s[2], s[3]);
    if (has_one_y()) s[0] = s[1] = 0;
    return s;
  }
  Strides strides(int64_t rows, int64_t columns, bool interleaved) const {
    return {heads * rows * columns, interleaved ? columns : rows * columns, interleaved ? heads * columns : columns, 1};
  }
};

/// Flat tensors. 8-bit operands give float32; the others their own dtype.
struct Data {
  sampan::Tensor x, y, out;
};

/// Computes `Data::out` once. Empty if the engine cannot do this problem on this CPU.
using Call = std::function<void()>;

Call prepare_sampan(const Problem& problem, Data& data, int threads);
Call prepare_onednn(const Problem& problem, Data& data, int threads);
Call prepare_openblas(const Problem& problem, Data& data, int threads);

}  // namespace bench
