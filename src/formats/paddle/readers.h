// The readers of Paddle's two program formats. They know no op but those that give a program its structure.
#pragma once

#include <string_view>

#include "formats/paddle/program.h"

namespace sampan::formats::paddle {

/// Ask this first: a line feed can start either format.
bool looks_like_pir(std::string_view bytes);
ProgramDesc read_pir(std::string_view bytes);
/// Refuses a PIR program of a newer release, or of a development build, if an op has an attribute that may be new and
/// change its meaning. What older releases wrote beside the attributes that the importer reads is known to be harmless.
void require_known_attributes(const ProgramDesc& program);

bool looks_like_legacy(std::string_view bytes);
ProgramDesc read_legacy(std::string_view bytes);

/// A legacy `TensorDesc`, which parameter files of both formats hold too. The result has no name.
Variable read_tensor_description(std::string_view message);

}  // namespace sampan::formats::paddle
