#include "api/options.h"

#include <algorithm>

#include "base/os/machine.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/isa.h"
#include "devices/cpu/operators/bfloat16.h"
#include "devices/reference/reference_device.h"
#include "passes/optimize.h"
#include "passes/precision/bfloat16.h"
#include "passes/precision/calibrated.h"
#include "passes/precision/qdq.h"
#include "passes/regions.h"

namespace sampan {
namespace {

constexpr int max_threads = 1024;

/// Only the reference device has every op in bfloat16.
bool places_as_paddle_does(const LoadOptions& options) {
  return options.device == "reference" && !options.bfloat16_op_types.empty();
}

}  // namespace

int thread_count(const LoadOptions& options) {
  require<InputError>(options.threads >= 0 && options.threads <= max_threads, "threads must be between 1 and ",
                      max_threads, ", not ", options.threads);
  return options.threads > 0 ? options.threads : usable_cpus();
}

std::unique_ptr<Device> open_device(const LoadOptions& options) {
  const int threads = thread_count(options);
  return options.device == "reference" ? make_reference_device() : cpu::make_device(threads, rule_filter(options));
}

void place_precision(ir::Graph& graph, const LoadOptions& options) {
  const bool is_int8 = options.precision == "int8";
  require<InputError>(options.calibration.empty() || is_int8, R"(a calibration needs precision "int8")");
  require<InputError>(!is_int8 || ir::is_quantized(graph),
                      R"(precision "int8" does not quantize a float Graph; load the model with its calibration)");
  if (options.precision == "bf16") {
    if (places_as_paddle_does(options)) ir::place_bfloat16(graph, options.bfloat16_op_types);
    return;
  }
  require<DeviceError>(options.precision == "fp32" || is_int8, "precision ", quote(options.precision),
                       R"( is not available; use "fp32", "bf16" or "int8")");
  require<InputError>(options.bfloat16_op_types.empty(), R"(bfloat16_op_types needs precision "bf16")");
}

void round_to_precision(ir::Graph& graph, const LoadOptions& options) {
  if (options.precision != "bf16" || places_as_paddle_does(options)) return;
  // A plug-in device rounds its data itself, and a convert in the graph could only cut its pieces apart.
  const bool is_cpu = options.device == "cpu";
  const bool always = options.device == "reference" || (is_cpu && !options.bfloat16_op_types.empty());
  const bool where_faster = is_cpu && has_bfloat16_arithmetic();
  ir::round_products(graph, options.bfloat16_op_types, [&](const ir::Node& node) {
    return always || (where_faster && cpu::suits_bfloat16_arithmetic(node));
  });
}

ir::RuleFilter rule_filter(const LoadOptions& options) {
  for (const std::string& name : options.disable) {
    const std::vector<std::string> known = rule_names();
    require<InputError>(std::ranges::count(known, name) > 0, "cannot disable ", quote(name), ": the rules are ",
                        join(known, ", "));
  }
  return [optimize = options.optimize, disabled = options.disable](std::string_view name) {
    return optimize && std::find(disabled.begin(), disabled.end(), name) == disabled.end();
  };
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
