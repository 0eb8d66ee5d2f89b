#include "api/settings.h"

#include <algorithm>

#include "base/executor.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/isa.h"
#include "devices/plugin/plugin_device.h"
#include "devices/reference/reference_device.h"
#include "passes/optimize.h"
#include "passes/precision/bfloat16.h"
#include "passes/precision/calibrated.h"
#include "passes/precision/qdq.h"
#include "passes/regions.h"

namespace sampan {
namespace {

ir::RuleFilter rule_filter(const LoadOptions& options) {
  for (const std::string& name : options.disable) {
    const std::vector<std::string> known = rule_names();
    require<InputError>(std::ranges::count(known, name) > 0, "cannot disable ", quote(name), ": the rules are ",
                        join(known, ", "));
  }
  return [optimize = options.optimize, disabled = options.disable](std::string_view name) {
    return optimize && std::ranges::count(disabled, name) == 0;
  };
}

}  // namespace

Settings parse_settings(LoadOptions options) {
  const int threads = thread_count(options.threads, [] { return default_threads(); });
  const Precision precision = parse_precision(options.precision);
  ir::RuleFilter is_allowed = rule_filter(options);
  require<InputError>(options.calibration.empty() || precision == Precision::int8,
                      R"(a calibration needs precision "int8")");
  require<InputError>(options.bfloat16_op_types.empty() || precision == Precision::bf16,
                      R"(bfloat16_op_types needs precision "bf16")");
  return {std::move(options), threads, precision, std::move(is_allowed)};
}

std::unique_ptr<Device> open_device(const Settings& settings, const ir::Graph& graph) {
  require<InputError>(settings.precision != Precision::int8 || ir::is_quantized(graph),
                      R"(precision "int8" does not quantize a float Graph; load the model with its calibration)");
  const auto make_cpu = [&](Settings own) { return cpu::make_device(std::move(own), cpu::denormals_for(graph)); };
  const std::string& name = settings.options.device;
  if (name != "cpu" && name != "reference") return plugin::make_device(settings, make_cpu);
  require<DeviceError>(settings.precision != Precision::fp16, R"(precision "fp16" is not available on device )",
                       quote(name), R"(; use "fp32", "bf16", "int8-dynamic" or "int8")");
  return name == "cpu" ? make_cpu(settings) : make_reference_device(settings);
}

std::vector<std::string> rule_names() {
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    if (std::ranges::count(names, name) == 0) names.emplace_back(name);
  };
  for (const ir::Rules* rules : {&ir::quantizing_rules(), &ir::simplifying_rules(), &ir::fusing_rules()})
    std::ranges::for_each(*rules, add, &ir::Rule::name);
  add(ir::hoisting_pass_name);
  std::ranges::for_each(cpu::switch_names(), add);
  return names;
}

std::vector<std::string> wide_bfloat16_op_types() { return ir::wide_bfloat16_op_types(); }

bool has_bfloat16_arithmetic() { return !cpu::selected_isa().bfloat16_tiles.empty(); }

std::string_view isa() { return cpu::selected_isa().name; }

}  // namespace sampan
