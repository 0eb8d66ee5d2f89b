// Choosing among boxes: the kinds of non-maximum suppression, and region proposals.
#include <algorithm>
#include <cmath>

#include "formats/paddle/call.h"
#include "ops/concat.h"
#include "ops/constants.h"
#include "ops/expand.h"
#include "ops/nms.h"
#include "ops/operands.h"
#include "ops/proposals.h"
#include "ops/reshape.h"
#include "ops/sizes.h"
#include "ops/slice.h"
#include "ops/transpose.h"

namespace sampan::formats::paddle {
namespace {

using namespace ir;

float single(const Call& op, std::string_view name, std::optional<double> otherwise = {}) {
  return static_cast<float>(op.real(name, otherwise));
}

Results one_to_a_slot(const Call& op, Op primitive, std::vector<Value> operands) {
  Results results(std::initializer_list<Value>{});
  for (const Value value : op.graph().add(std::move(primitive), std::move(operands))) results.slots.push_back({value});
  return results;
}

void require_counts(const Call& op, std::string_view slot) {
  require<UnsupportedError>(op.has(slot), "the input ", slot, " is needed, since LoD tensors are not supported");
}

MulticlassNms read_nms(const Call& op) {
  const Size corners = op.x().dim(-1);
  require<UnsupportedError>(!corners.is_number() || corners.number() <= 4, "polygons are not supported");
  return {single(op, "score_threshold"), op.integer("nms_top_k"), op.integer("keep_top_k"),
          op.integer("background_label", 0), !op.flag("normalized", true)};
}

Results lower_multiclass_nms(const Call& op, bool marks_nothing) {
  MulticlassNms nms = read_nms(op);
  nms.overlap_threshold = single(op, "nms_threshold", 0.3);
  nms.eta = single(op, "nms_eta", 1);
  nms.marks_nothing = marks_nothing;
  std::vector<Value> operands{op.x(), op.input("Scores")};
  if (operands[1].rank() == 2) {
    require_counts(op, "RoisNum");
    operands.push_back(op.input("RoisNum"));
  }
  return one_to_a_slot(op, nms, std::move(operands));
}

Results lower_matrix_nms(const Call& op) {
  MulticlassNms nms = read_nms(op);
  nms.decay = {single(op, "post_threshold", 0), std::nullopt};
  if (op.flag("use_gaussian")) nms.decay->gaussian = single(op, "gaussian_sigma", 2);
  return one_to_a_slot(op, nms, {op.x(), op.input("Scores")});
}

/// The boxes come sorted, so equal scores keep their order.
Value lower_nms(const Call& op) {
  const Value boxes = op.x();
  require_rank(boxes.type(), 2, "the boxes");
  Measure measure(op.graph());
  const Size count = measure(boxes)[0];
  const Value rows = emit(NonMaxSuppression{},
                          {unsqueeze(boxes, 0), expand(scalar_like(boxes, 1), measure.list({1, 1, count})),
                           measure.list({count}), scalar_like(boxes, op.real("iou_threshold")), scalar_like(boxes, 0)});
  return squeeze(slice(rows, 1, 2, 3), {1});
}

Results lower_generate_proposals(const Call& op) {
  const auto limit = [&](std::string_view name) { return op.integer(name) > 0 ? op.integer(name) : -1; };
  const bool suppresses = op.real("nms_thresh") > 0;
  const GenerateProposals generate{
      limit("pre_nms_topN"), suppresses ? limit("post_nms_topN") : -1, suppresses ? single(op, "nms_thresh") : INFINITY,
      single(op, "eta", 1),  std::max(single(op, "min_size"), 1.0F),   op.flag("pixel_offset", true)};
  const auto by_anchor = [&](std::string_view slot) {
    require_rank(op.input(slot).type(), 4, slot);
    return flatten(transpose(op.input(slot), {0, 2, 3, 1}), 1, 4);
  };
  const Value deltas =
      reshape_by(by_anchor("BboxDeltas"), [](const Dims& d) { return Dims{d[0], floor_div(d[1], 4), 4}; });
  return one_to_a_slot(op, generate,
                       {by_anchor("Scores"), deltas, op.input("ImShape"), reshape(op.input("Anchors"), {-1, 4}),
                        reshape(op.input("Variances"), {-1, 4})});
}

Results lower_distribute_proposals(const Call& op) {
  require_counts(op, "RoisNum");
  const std::vector<Value> all =
      op.graph().add(DistributeProposals{op.integer("min_level"), op.integer("max_level"), op.integer("refer_level"),
                                         op.integer("refer_scale"), op.flag("pixel_offset", true)},
                     {op.x(), op.input("RoisNum")});
  const auto counts = all.begin() + std::ssize(all) / 2;
  Results results(std::vector(all.begin(), counts));
  results.slots.emplace_back(counts, all.end() - 1);
  results.slots.push_back({all.back()});
  return results;
}

Results lower_collect_proposals(const Call& op) {
  require_counts(op, "MultiLevelRoIsNum");
  return one_to_a_slot(
      op, CollectProposals{op.integer("post_nms_topN")},
      {concat(op.inputs("MultiLevelRois"), 0), reshape(concat(op.inputs("MultiLevelScores"), 0), Shape{-1}),
       stack(op.inputs("MultiLevelRoIsNum"), 0)});
}

}  // namespace

OpMappings selection_ops() {
  return {
      {"multiclass_nms", "multiclass_nms", "BBoxes Scores -> Out Index NmsRoisNum",
       [](const Call& op) { return lower_multiclass_nms(op, true); }},
      {"multiclass_nms3 multiclass_nms2", "multiclass_nms3", "BBoxes Scores RoisNum -> Out Index NmsRoisNum",
       [](const Call& op) { return lower_multiclass_nms(op, false); }},
      {"matrix_nms", "matrix_nms", "BBoxes Scores -> Out Index RoisNum", lower_matrix_nms},
      {"nms", "nms", "Boxes -> KeepBoxesIdxs", lower_nms, "iou_threshold|threshold"},
      {"generate_proposals_v2", "generate_proposals",
       "Scores BboxDeltas ImShape Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum", lower_generate_proposals,
       "pre_nms_topN|pre_nms_top_n post_nms_topN|post_nms_top_n"},
      {"distribute_fpn_proposals", "distribute_fpn_proposals",
       "FpnRois RoisNum -> MultiFpnRois MultiLevelRoIsNum RestoreIndex", lower_distribute_proposals},
      {"collect_fpn_proposals", "collect_fpn_proposals",
       "MultiLevelRois MultiLevelScores MultiLevelRoIsNum -> FpnRois RoisNum", lower_collect_proposals,
       "post_nms_topN|post_nms_topn"},
  };
}

}  // namespace sampan::formats::paddle
