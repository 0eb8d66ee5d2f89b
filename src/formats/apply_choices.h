// Editing a model file's inputs and outputs before it is imported. An unknown output is an InputError.
#pragma once

#include "formats/choices.h"
#include "formats/onnx/proto.h"
#include "formats/paddle/program.h"

namespace sampan::formats {

void apply_choices(paddle::ProgramDesc& program, const Choices& choices);
void apply_choices(onnx::GraphProto& graph, const Choices& choices);

}  // namespace sampan::formats
