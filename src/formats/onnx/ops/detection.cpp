// Sampling and choosing regions of images.
#include <cmath>

#include "formats/onnx/call.h"
#include "formats/onnx/ops/helpers.h"
#include "ops/grid_sample.h"
#include "ops/nms.h"
#include "ops/roi.h"

namespace sampan::formats::onnx {
namespace {

using namespace ir;

Value lower_grid_sample(const Call& op) {
  using Filter = GridSample::Filter;
  const std::string_view mode = op.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  return grid_sample(op.x(), op.input("grid"),
                     {mode.ends_with("linear")  ? Filter::linear
                      : mode.ends_with("cubic") ? Filter::cubic
                                                : Filter::nearest,
                      op.choose<GridSample::Outside>("padding_mode", {"zeros", "border", "reflection"}),
                      op.flag("align_corners") ? GridSample::Coordinates::centres : GridSample::Coordinates::edges});
}

Value lower_non_max_suppression(const Call& op) {
  using Form = NonMaxSuppression::Form;
  const auto limit = [&](std::string_view name, DType dtype, double otherwise) {
    return op.has(name) ? as_scalar(op.list(name, dtype)) : scalar(op.graph(), dtype, otherwise);
  };
  return emit(NonMaxSuppression{op.flag("center_point_box") ? Form::centre_size : Form::any_diagonal},
              {op.x(), op.input("scores"), limit("max_output_boxes_per_class", DType::int64, 0),
               limit("iou_threshold", DType::float32, 0), limit("score_threshold", DType::float32, -HUGE_VAL)});
}

Value lower_roi_align(const Call& op) {
  const RoiAlign align{
      .height = op.integer("output_height", 1),
      .width = op.integer("output_width", 1),
      .scale = static_cast<float>(op.real("spatial_scale", 1)),
      .samples = op.integer("sampling_ratio", 0),
      .half_pixel = op.opset() >= 16 &&
                    op.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel",
      .takes_max = op.choice("mode", {"avg", "max"}) == "max",
  };
  return emit(align, {op.x(), op.input("rois"), op.input("batch_indices")});
}

}  // namespace

OpMappings detection_ops() {
  return {
      {"GridSample", "X grid : align_corners mode padding_mode", lower_grid_sample},
      {"NonMaxSuppression", "boxes scores max_output_boxes_per_class iou_threshold score_threshold : center_point_box",
       lower_non_max_suppression},
      {"RoiAlign",
       "X rois batch_indices : coordinate_transformation_mode mode output_height output_width sampling_ratio "
       "spatial_scale",
       lower_roi_align},
  };
}

}  // namespace sampan::formats::onnx
