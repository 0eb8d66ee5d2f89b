#include "ops/attention.h"

#include <cmath>

#include "base/elements.h"
#include "ops/arange.h"
#include "ops/binary.h"
#include "ops/folding_cost.h"
#include "ops/reduce.h"
#include "ops/select.h"
#include "ops/softmax.h"
#include "ops/unary.h"

namespace sampan::ir {
namespace {

Type type_of_scores(const Attention& op, Types operands) {
  Type type = op.scoring.infer(operands.first(2));
  for (size_t i = Attention::first_mask; i < operands.size(); ++i)
    type.shape = broadcast(type.shape, operands[i].shape);
  return type;
}

}  // namespace

Type Attention::infer(Types operands) const {
  const Type weights = type_of_scores(*this, operands);
  return mixing.infer(Types(std::vector{&weights, &operands[2]}));
}

void Attention::reference(Tensors operands, Tensor& out) const {
  const auto result = [](const Op& op, const std::vector<Tensor>& given) { return op.evaluate(given)[0]; };
  const auto real = [&](double number) { return make_tensor<double>(out.dtype(), {}, {number}); };
  const auto integer = [](int64_t number) { return make_tensor<int64_t>(DType::int64, {}, {number}); };
  Tensor scores = result(scoring, {operands[0], operands[1]});
  for (size_t i = 0; i < masks.size(); ++i) {
    const Tensor& mask = operands[first_mask + i];
    switch (masks[i].kind) {
      case Mask::Kind::added: scores = result(Binary{BinaryFunction::add}, {scores, mask}); break;
      case Mask::Kind::keeps_where_true: scores = result(Select{}, {mask, scores, real(masks[i].filler)}); break;
      case Mask::Kind::keeps_where_false: scores = result(Select{}, {mask, real(masks[i].filler), scores}); break;
    }
  }
  if (has_key_counts) {
    const Tensor positions = result(Arange{}, {integer(0), integer(scores.shape().back()), integer(1)});
    const Tensor is_seen = result(Binary{BinaryFunction::less}, {positions, operands.back()});
    scores = result(Select{}, {is_seen, scores, real(-HUGE_VAL)});
  }
  const int last = static_cast<int>(scores.rank()) - 1;
  Tensor weights = result(Softmax{last}, {scores});
  if (cleared != Cleared::none && weights.size() > 0) {
    const Tensor is_cleared = cleared == Cleared::undefined
                                  ? result(Unary{UnaryFunction::is_nan}, {weights})
                                  : result(Binary{BinaryFunction::equal},
                                           {result(Reduce{Reduction::max, {last}}, {scores}), real(-HUGE_VAL)});
    weights = result(Select{}, {is_cleared, real(0), weights});
  }
  mixing.reference(std::vector{weights, operands[2]}, out);
}

double Attention::extra_steps(Types operands, const Type& result) const {
  return all_for_each(type_of_scores(*this, operands), result) + all_for_each(operands[0], operands[1]);
}

}  // namespace sampan::ir
