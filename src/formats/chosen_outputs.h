// Making any named values of a model file its outputs. An unknown name is an InputError; no names change nothing.
#pragma once

#include <span>
#include <string>

#include "formats/onnx/proto.h"
#include "formats/paddle/program.h"

namespace sampan::formats {

void choose_outputs(paddle::ProgramDesc& program, std::span<const std::string> names);
void choose_outputs(onnx::GraphProto& graph, std::span<const std::string> names);

}  // namespace sampan::formats
