#include "devices/cpu/cpu_device.h"

#include "devices/reference/reference_device.h"

namespace sampan::cpu {

std::unique_ptr<Device> make_device(int, ir::RuleFilter) { return make_reference_device(); }

const ir::Rules& lowering_rules() {
  static const ir::Rules rules;
  return rules;
}

std::string_view selected_isa_name() { return "none"; }

}  // namespace sampan::cpu
