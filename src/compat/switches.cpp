#include "compat/switches.h"

#include "base/os/machine.h"
#include "devices/precision.h"

namespace sampan::compat {
namespace {

constexpr std::string_view bfloat16_pass = "cpu_bfloat16_placement_pass";

/// In the order of Paddle's PrecisionType.
constexpr std::array<std::string_view, 4> paddle_precisions{"fp32", "int8", "fp16", "bf16"};

bool is_integer(std::string_view precision) { return precision.starts_with("int8"); }

/// Empty if it is not set.
std::string precision_in_environment() {
  std::string name = environment_variable("SAMPAN_PRECISION");
  require<InputError>(name.empty() || std::ranges::count(precision_names, name) > 0, "SAMPAN_PRECISION is ",
                      quote(name), ", but the precisions are ", join(precision_names, ", "));
  return name;
}

bool is_deleted(const Switches& switches, std::string_view pass) {
  return std::ranges::count(switches.deleted_passes, pass) > 0;
}

/// Clients ask for 10 threads on any machine.
LoadOptions common_options(const Switches& switches) {
  LoadOptions options{.threads = std::clamp(switches.threads, 0, default_threads()),
                      .optimize = switches.optimize,
                      .disable = rule_names()};
  std::erase_if(options.disable, [&](const std::string& rule) { return !is_deleted(switches, rule); });
  return options;
}

/// Adds these options, and then the same in fp32.
void add_attempts(LoadPlan& plan, LoadOptions options) {
  const std::string outcome = text("running on ", options.device == "cpu" ? "the CPU" : options.device);
  plan.attempts.push_back({options, outcome});
  if (options.precision == "fp32") return;
  options.precision = "fp32";
  options.bfloat16_op_types.clear();
  plan.attempts.push_back({options, outcome + " in fp32"});
}

void plan_accelerator(LoadPlan& plan, const Switches& switches, const std::string& forced) {
  LoadOptions options = common_options(switches);
  if (switches.gpu || !switches.absent_hardware.empty()) {
    options.device = text("cuda:", switches.gpu_id);
    const size_t asked = switches.tensorrt_precision != 0 ? switches.tensorrt_precision : switches.gpu_precision;
    require<InputError>(asked < paddle_precisions.size(), "there is no PrecisionType ", static_cast<int>(asked));
    if (is_integer(paddle_precisions[asked])) {
      plan.warnings.emplace_back("int8 is not supported on a GPU; the model computes in the file's own types");
    } else {
      options.precision = paddle_precisions[asked];
    }
  } else if (switches.openvino) {
    options.device = "openvino";
  } else {
    return;
  }
  if (!forced.empty() && !is_integer(forced)) options.precision = forced;
  add_attempts(plan, options);
}

void plan_cpu(LoadPlan& plan, const Switches& switches, const std::string& forced) {
  LoadOptions options = common_options(switches);
  if (!forced.empty()) {
    options.precision = forced;
  } else if (switches.bfloat16 && switches.onednn && !is_deleted(switches, bfloat16_pass)) {
    options.precision = "bf16";
    options.bfloat16_op_types = switches.bfloat16_op_types;
  }
  add_attempts(plan, options);
}

}  // namespace

LoadPlan plan_load(const Switches& switches) {
  const std::string forced = precision_in_environment();
  LoadPlan plan;
  for (const std::string& name : switches.absent_hardware)
    plan.warnings.push_back(text(name, " is not supported; the model runs on the best device present"));
  plan_accelerator(plan, switches, forced);
  plan_cpu(plan, switches, forced);
  return plan;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names = rule_names();
  names.emplace_back(bfloat16_pass);
  return names;
}

}  // namespace sampan::compat
