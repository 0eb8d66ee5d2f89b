// Where the files of a Paddle model lie, in every layout since Paddle 1.x.
#pragma once

#include <filesystem>

#include "formats/paddle/parameters.h"

namespace sampan::formats::paddle {

/// The program file that a folder, a file or a path prefix stands for. Of two formats of one model, PIR is chosen.
std::filesystem::path find_program(const std::filesystem::path& path);

/// Where the parameters of the program in `file` belong. The files may be missing.
ParameterFiles find_parameters(const std::filesystem::path& file, const ProgramDesc& program);

}  // namespace sampan::formats::paddle
