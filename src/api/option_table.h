// The load options by name. The C API, Python and the command line all take them from this table.
#pragma once

#include <variant>

#include "sampan/model.h"

namespace sampan {

struct Option {
  template <class... T>
  using MemberOf = std::variant<T LoadOptions::*...>;

  const char* name;
  MemberOf<std::string, int, bool, std::optional<std::size_t>, std::filesystem::path, std::vector<std::string>> member;
  const char* value;  ///< what the command line's help calls it
  const char* about;  ///< of a truth value, what false does
};

/// `pictures` and `argmax` are records, which each interface spells in its own way.
inline constexpr Option option_table[] = {
    {"device", &LoadOptions::device, "NAME", "one that `sampan devices` lists; default: cpu"},
    {"threads", &LoadOptions::threads, "N", "default: the physical cores that this process may use"},
    {"precision", &LoadOptions::precision, "NAME",
     "fp32, the default; bf16; int8-dynamic; int8; or on some devices fp16"},
    {"bfloat16_op_types", &LoadOptions::bfloat16_op_types, "TYPE,...",
     "with bf16, the op types that use it on every CPU; default: those that gain from it"},
    {"calibration", &LoadOptions::calibration, "FILE",
     "with int8, what `sampan quantize` wrote; default: beside the model"},
    {"outputs", &LoadOptions::outputs, "NAME,...", "values of the model file to give instead of its own outputs"},
    {"disable", &LoadOptions::disable, "RULE,...", "rules to leave out"},
    {"optimize", &LoadOptions::optimize, "", "apply no rule"},
    {"fallback", &LoadOptions::fallback, "", "refuse ops that the device has no kernel for"},
    {"memory_limit", &LoadOptions::memory_limit, "BYTES", "scratch memory for one run"},
};

}  // namespace sampan
