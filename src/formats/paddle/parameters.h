// Paddle's parameter files: records of a header and raw elements, matched to names by position alone.
#pragma once

#include <variant>

#include "formats/model_file.h"
#include "formats/paddle/program.h"

namespace sampan::formats::paddle {

/// One combined file, or one file for each of `ProgramDesc::parameters`.
using ParameterFiles = std::variant<ModelFile, std::vector<ModelFile>>;

using Parameters = std::vector<std::pair<VariableId, Tensor>>;

/// Checks every record against its declaration, and returns those that the program uses. Errors name the file.
Parameters read_parameters(const ProgramDesc& program, const ParameterFiles& files);

}  // namespace sampan::formats::paddle
