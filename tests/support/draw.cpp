#include "support/draw.h"

#include <algorithm>

#include "base/elements.h"
#include "support/guarded.h"

namespace sampan::test {

int64_t Draw::near_tile_edge() {
  return std::max<int64_t>(one_of({1, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96}) + between(-1, 1), 1);
}

Shape Draw::shape(int64_t rank, int64_t largest) {
  Shape sizes(rank);
  for (int64_t& size : sizes) size = between(1, largest);
  return sizes;
}

Axes Draw::permutation(size_t rank) {
  Axes order = axis_range(0, rank);
  std::shuffle(order.begin(), order.end(), random_);
  return order;
}

Tensor Draw::data(const Shape& shape, DType dtype, double spread) {
  std::vector<double> values(element_count(shape));
  const double lowest = dtype == DType::uint8 ? 0 : -128;
  for (double& value : values) {
    const auto bits = static_cast<double>(random_());
    value = is_float(dtype) ? (bits * 0x1p-31 - 1) * spread : lowest + std::floor(bits * 0x1p-24);
  }
  Tensor tensor = guarded_tensor(dtype, shape, coin());
  store(values, tensor);
  return tensor;
}

ir::Value Draw::input(const Tensor& data, const Axes& open_axes) {
  const std::string name = text("x", inputs.size());
  ir::Type type = ir::Type::shaped_like(inputs.emplace_back(data));
  for (const int axis : open_axes) type.shape[axis] = ir::Size::symbol(text(name, ".", axis));
  return graph.add_input(name, type);
}

}  // namespace sampan::test
