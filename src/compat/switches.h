// What another engine's switches mean here. Paddle's Python, C++ and C APIs and ONNX Runtime's sessions all follow
// this.
#pragma once

#include "sampan/model.h"

namespace sampan::compat {

/// What a program has asked for.
struct Switches {
  int threads = 0;  ///< 0 or less: no request
  bool optimize = true;
  std::vector<std::string> deleted_passes = {};
  bool onednn = true;
  bool bfloat16 = false;
  std::vector<std::string> bfloat16_op_types = {};
  bool gpu = false;
  int gpu_id = 0;
  int gpu_precision = 0;       ///< a number of Paddle's PrecisionType
  int tensorrt_precision = 0;  ///< likewise
  bool openvino = false;
  std::vector<std::string> absent_hardware = {};  ///< what Sampan has no device for, such as "TensorRT"
};

struct Attempt {
  LoadOptions options;
  std::string outcome;  ///< to warn of, with the cause, if this one serves because the one before failed
};

struct LoadPlan {
  std::vector<Attempt> attempts;  ///< the first that loads serves; if none does, the last one's error counts
  std::vector<std::string> warnings;
};

/// SAMPAN_PRECISION overrides the program's own precision. Throws InputError if it names none.
LoadPlan plan_load(const Switches& switches);

/// The names that mean something in `Switches::deleted_passes`.
std::vector<std::string> pass_names();

}  // namespace sampan::compat
