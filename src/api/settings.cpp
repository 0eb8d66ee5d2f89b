#include "api/settings.h"

#include <algorithm>

#include "base/executor.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/operators/bfloat16.h"
#include "passes/optimize.h"
#include "passes/precision/bfloat16.h"
#include "passes/precision/calibrated.h"
#include "passes/precision/qdq.h"
#include "passes/regions.h"

namespace sampan {
namespace {

/// Only the reference device has every op in bfloat16.
bool places_as_paddle_does(const LoadOptions& options) {
  return options.device == "reference" && !options.bfloat16_op_types.empty();
}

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

Settings::Settings(LoadOptions given)
    : options(std::move(given)),
      threads(thread_count(options.threads, [] { return default_threads(); })),
      precision(parse_precision(options.precision)),
      is_allowed(rule_filter(options)) {
  require<InputError>(options.calibration.empty() || precision == Precision::int8,
                      R"(a calibration needs precision "int8")");
  require<InputError>(options.bfloat16_op_types.empty() || precision == Precision::bf16,
                      R"(bfloat16_op_types needs precision "bf16")");
}

void place_precision(ir::Graph& graph, const Settings& settings) {
  require<DeviceError>(settings.precision != Precision::fp16, R"(precision "fp16" is not available on device )",
                       quote(settings.options.device), R"(; use "fp32", "bf16" or "int8")");
  require<InputError>(settings.precision != Precision::int8 || ir::is_quantized(graph),
                      R"(precision "int8" does not quantize a float Graph; load the model with its calibration)");
  if (places_as_paddle_does(settings.options)) ir::place_bfloat16(graph, settings.options.bfloat16_op_types);
}

void round_to_precision(ir::Graph& graph, const Settings& settings) {
  const LoadOptions& options = settings.options;
  if (settings.precision != Precision::bf16 || places_as_paddle_does(options)) return;
  // A plug-in device rounds its data itself, and a convert in the graph could only cut its pieces apart.
  const bool is_cpu = options.device == "cpu";
  const bool always = options.device == "reference" || (is_cpu && !options.bfloat16_op_types.empty());
  const bool where_faster = is_cpu && has_bfloat16_arithmetic();
  ir::round_products(graph, options.bfloat16_op_types, [&](const ir::Node& node) {
    return always || (where_faster && cpu::suits_bfloat16_arithmetic(node));
  });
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
