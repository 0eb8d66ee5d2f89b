// The algorithms for a two-dimensional float32 convolution with stored weights.
#pragma once

#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"
#include "ops/conv.h"

namespace sampan::cpu {

/// How a kernel slides along spatial axis 0 or 1.
Slide slide_along(size_t axis, const ir::Window& window, const Shape& input, const Shape& weights);

/// The least multiple of `unit`, from `least` on, that cuts channels into slices whose last one holds any vector.
int64_t slice_width(int64_t channels, int64_t unit, int64_t least);

struct ConvSpec {
  ir::Conv conv;
  Tensor weights;                     ///< [M, C / groups, height, width]
  Fused steps;                        ///< the bias among them
  const Tile* narrow_tile = nullptr;  ///< as PackedMatrix takes it
  bool needs_exact_sums = false;      ///< see lowering/exact_sums.h
};

struct ConvViews {
  View in;                       ///< in any layout
  View out;                      ///< an image; whatever its windows reach beyond the input is padding
  std::optional<View> residual;  ///< an image
};

class Convolver {
 public:
  virtual ~Convolver() = default;
  /// Adds the tasks that compute `views.out`.
  virtual void bind(Binder& binder, const ConvViews& views) const = 0;
  /// A function that gives the weights back exactly, if their packed form allows it.
  virtual std::function<Tensor()> unpacker() const { return nullptr; }

 protected:
  Convolver(const ConvSpec& spec, std::string_view algorithm);

  Slide slide(const View& in, size_t axis) const { return slide_along(axis, conv_.window, in.shape, weight_shape_); }
  /// A task with all but its granule, slices, scratch and `run`. It reads `in` by `rows`, then any residual.
  Task image_task(const Binder& binder, const View& in, RowMap rows, const ConvViews& views) const;
  static RowMap rows_of(const Slide& slide) {
    return {slide.stride, -slide.pad, (slide.kernel - 1) * slide.dilation + 1};
  }

  ir::Conv conv_;
  Shape weight_shape_;
  StoredEpilogue epilogue_;
  std::string name_;
};

/// Whether a convolution, which may be transposed, is float32 and has constants with elements as weights and bias.
bool has_stored_weights(const ir::Node& node);
/// The epilogue of such a node, with its bias operand.
Fused steps_with_bias(const ir::Node& node);

/// Picks one of the algorithms below.
std::shared_ptr<const Convolver> make_convolver(ConvSpec spec, const Target& target);
/// One input channel for each output channel.
std::unique_ptr<Convolver> make_depthwise(const ConvSpec& spec);
/// Any convolution, on the GEMM tile.
std::unique_ptr<Convolver> make_direct(const ConvSpec& spec, const Kernels& kernels);

bool suits_winograd(const ConvSpec& spec);
std::unique_ptr<Convolver> make_winograd(const ConvSpec& spec, const Kernels& kernels);

}  // namespace sampan::cpu
