// What quantizing tools say about stored tensors without an op that reads them.
#pragma once

#include "formats/paddle/program.h"

namespace sampan::formats::paddle {

/// Puts a `dequantize_linear` ahead of each op whose weight is stored as integers, and makes a scale that is stored
/// in an op's output one of its inputs. Its `Scale` is an attribute and the step itself.
void spell_out_quantized_weights(ProgramDesc& program);

}  // namespace sampan::formats::paddle
