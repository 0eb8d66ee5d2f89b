// From Paddle's ops to the IR.
#pragma once

#include "formats/paddle/call.h"
#include "formats/paddle/parameters.h"

namespace sampan::formats::paddle {

/// Throws one UnsupportedError that lists every op type that the table lacks.
void require_supported_ops(const ProgramDesc& program);

/// The program must have passed that check. Errors are ModelErrors that name the op.
ir::Graph import_program(const ProgramDesc& program, Parameters parameters);

/// Adds one op, with the meaning that the newest Paddle gives it, and returns the values of its outputs in the order of
/// its table row. `type` is a legacy or a PIR name; where those clash ("sum", "matmul") the legacy one wins, unless
/// "pd_op." comes first. Inputs have their legacy slot names, or none and PIR's order.
/// Throws OperandError for operands that do not fit, and UnsupportedError.
std::vector<ir::Value> add_op(ir::Graph& graph, std::string_view type, std::vector<Argument> inputs,
                              const Attributes& attributes = {});

}  // namespace sampan::formats::paddle
