// The algorithms for a two-dimensional convolution with stored weights, in float32 or in bytes.
#pragma once

#include "devices/cpu/operators/operators.h"
#include "devices/cpu/operators/weights.h"
#include "ops/conv.h"

namespace sampan::cpu {

/// The least multiple of `unit`, from `least` on, that cuts channels into slices whose last one holds any vector.
int64_t slice_width(int64_t channels, int64_t unit, int64_t least);

struct ConvSpec {
  ir::Conv conv;
  Tensor weights;                       ///< [M, C / groups, height, width]
  Fused fused;                          ///< with the bias among its steps
  const Tile* narrow_tile = nullptr;    ///< as PackedMatrix takes it
  bool needs_exact_sums = false;        ///< see lowering/exact_sums.h
  const ir::Node* quantized = nullptr;  ///< the IntegerProduct, for its zero points and scale
};

struct ConvViews {
  View in;                       ///< in any layout
  View out;                      ///< an image; whatever its windows reach beyond the input is padding
  std::optional<View> residual;  ///< an image
};

/// What a call computes, besides its rows and slices. The input is a task's first read, and any residual its second.
struct ConvGeometry {
  Slide y, x;
  int64_t width;  ///< of the output
  ImageSteps in, out, residual;
  int64_t in_size, out_size, residual_size;  ///< of an element; the last is 0 if there is no residual

  Image residual_at(const Part& part) const { return residual_size > 0 ? residual.at(part.reads[1]) : Image{}; }
};

class Convolver {
 public:
  virtual ~Convolver() = default;
  /// Adds the tasks that compute `views.out`.
  void bind(Binder& binder, ConvViews views) const;
  /// A function that gives the weights back exactly, if their packed form allows it.
  virtual std::function<Tensor()> unpacker() const { return nullptr; }

 protected:
  using Run = std::function<void(const Part&, const ConvGeometry&)>;

  Convolver(const ConvSpec& spec, std::string_view algorithm);

  virtual bool reads_any_layout() const { return false; }
  virtual RowMap rows_of(const Slide& y) const { return {y.stride, -y.pad, (y.kernel - 1) * y.dilation + 1}; }
  /// Gives a task its granule, slices and scratch, and mends its estimates, which are those of direct float32 sums. A
  /// call's geometry is `widest`, or another stretch of the same row that is no wider.
  virtual Run plan(Binder& binder, Task& task, const ConvViews& views, const ConvGeometry& widest) const = 0;

  /// Sets the granule that passes `least_pixels` over the weights in a call, or more if they do not stay in cache.
  /// Threads then share the channels of a map of under `least_bands` granules, which spares each of them most of the
  /// weights.
  static void band_for_weights(Task& task, int64_t width, int64_t least_pixels, int64_t least_bands);

  ir::Conv conv_;
  Shape weight_shape_;
  std::string name_;
};

/// Whether a convolution, which may be transposed, is float32 and has constants with elements as weights and bias.
bool has_stored_weights(const ir::Node& node);
/// The epilogue of such a node, with its bias operand.
Fused fused_with_bias(const ir::Node& node);

/// Picks one of the algorithms below.
std::shared_ptr<const Convolver> make_convolver(ConvSpec spec, const Target& target);
/// One input channel for each output channel.
std::unique_ptr<Convolver> make_depthwise(const ConvSpec& spec);
/// Any convolution, as a product.
std::unique_ptr<Convolver> make_direct(const ConvSpec& spec, const Target& target);

bool suits_winograd(const ConvSpec& spec);
std::unique_ptr<Convolver> make_winograd(const ConvSpec& spec, const Kernels& kernels);

namespace integer {
std::unique_ptr<Convolver> make_depthwise(const ConvSpec& spec, const Target& target);
/// Null if the direct product is faster.
std::unique_ptr<Convolver> make_winograd(const ConvSpec& spec, const Target& target);
}  // namespace integer

}  // namespace sampan::cpu
