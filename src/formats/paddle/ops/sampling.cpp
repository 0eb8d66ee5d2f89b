// Reading images at computed places: grids, deformable kernels and regions.

#include "formats/paddle/call.h"
#include "ops/grid_sample.h"
#include "ops/operands.h"
#include "ops/reshape.h"
#include "ops/roi.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/warps.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

Value lower_grid_sample(const Call& op) {
  using Filter = GridSample::Filter;
  using Outside = GridSample::Outside;
  const Filter nearest = op.writer().is_before(3, 2) ? Filter::nearest_away : Filter::nearest;
  const std::string_view padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
  return grid_sample(
      op.x(), op.input("Grid"),
      {op.choice("mode", {"bilinear", "nearest"}) == "bilinear" ? Filter::linear : nearest,
       padding == "zeros"    ? Outside::zeros
       : padding == "border" ? Outside::border
                             : Outside::reflection,
       op.flag("align_corners", true) ? GridSample::Coordinates::centres : GridSample::Coordinates::edges});
}

Value lower_affine_grid(const Call& op) {
  return affine_grid(op.x(), slice(op.size_list("output_shape"), 0, 2, Slice::beyond), op.flag("align_corners", true));
}

Value lower_deformable_conv(const Call& op) {
  const auto pair = [&](std::string_view name, int64_t otherwise) {
    Shape values = op.integers(name, Shape(2, otherwise));
    require(values.size() == 2, name, "=", values, " must have two entries");
    return values;
  };
  const Shape strides = pair("strides", 1);
  const Shape dilations = pair("dilations", 1);
  const Shape pads = pair("paddings", 0);
  DeformableConv conv{{}, op.integer("groups", 1), op.integer("deformable_groups", 1)};
  for (size_t a = 0; a < 2; ++a) conv.window.axes.push_back({strides[a], dilations[a], pads[a], pads[a]});
  return deformable_conv(op.x(), op.input("Filter"), op.input("Offset"), op.optional_input("Mask"), conv);
}

/// Without counts, Paddle finds each box's image in the tensor's LoD. We keep none, so the batch must then be one
/// image.
Value pool_regions(const Call& op, Op pooling) {
  const Value boxes = op.input("ROIs");
  Measure measure(op.graph());
  require_rank(op.x().type(), 4, "the input");
  require_rank(boxes.type(), 2, "the boxes");
  const Size images = measure(op.x())[0];
  const Value counts = op.has("RoisNum") ? op.input("RoisNum") : measure.list({measure(boxes)[0]});
  return emit(std::move(pooling),
              {op.x(), boxes, emit(ImageOfRow{}, {reshape(counts, measure.list({images})), boxes})});
}

Value lower_roi_align(const Call& op) {
  return pool_regions(op, RoiAlign{op.integer("pooled_height", 1), op.integer("pooled_width", 1),
                                   static_cast<float>(op.real("spatial_scale", 1)), op.integer("sampling_ratio", -1),
                                   op.flag("aligned")});
}

RoiPool read_bins(const Call& op) {
  return {op.integer("pooled_height", 1), op.integer("pooled_width", 1),
          static_cast<float>(op.real("spatial_scale", 1))};
}

Value lower_psroi_pool(const Call& op) {
  const Value pooled = pool_regions(op, PositionalRoiPool{read_bins(op)});
  const int64_t channels = op.integer("output_channels");
  require(!differ(pooled.dim(1), channels), "the input gives ", pooled.dim(1),
          " channels, not output_channels=", channels);
  return pooled;
}

}  // namespace

OpMappings sampling_ops() {
  return {
      {"grid_sampler", "grid_sample", "X Grid -> Output", lower_grid_sample},
      {"affine_grid", "affine_grid", "Theta output_shape|OutputShape -> Output", lower_affine_grid},
      {"deformable_conv deformable_conv_v1", "deformable_conv", "Input Offset Filter Mask -> Output",
       lower_deformable_conv},
      {"roi_align", "roi_align", "X ROIs RoisNum -> Out", lower_roi_align},
      {"roi_pool", "roi_pool", "X ROIs RoisNum -> Out", [](const Call& op) { return pool_regions(op, read_bins(op)); }},
      {"psroi_pool", "psroi_pool", "X ROIs RoisNum -> Out", lower_psroi_pool},
  };
}

}  // namespace sampan::formats::paddle
