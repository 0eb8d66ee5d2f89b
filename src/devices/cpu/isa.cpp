#include "devices/cpu/isa.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <array>

#include "base/check.h"
#include "base/os/machine.h"

namespace sampan::cpu {

// clang-format off
namespace sse2 { extern const Kernels kernels; }
namespace avx { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; extern const Tile bfloat16_tiles[2]; extern const bool is_emulated; }
namespace neon { extern const Kernels kernels; }
namespace integer_sse2 { extern const integer::Table table; }
namespace integer_avx2 { extern const integer::Table table; }
namespace integer_avx2_vnni { extern const integer::Table table; }
namespace integer_avx512 { extern const integer::Table table; }
namespace integer_avx512_vnni { extern const integer::Table table; }
namespace integer_neon { extern const integer::Table table; }
namespace integer_neon_dot { extern const integer::Table table; }
// clang-format on

namespace {

struct BuiltIsa {
  Isa isa;
  bool is_runnable;
};

#ifdef __x86_64__
/// EAX to EDX; zeros for a leaf that the CPU lacks.
std::array<unsigned, 4> cpuid(unsigned leaf, unsigned subleaf) {
  std::array<unsigned, 4> r{};
  __get_cpuid_count(leaf, subleaf, r.data(), &r[1], &r[2], &r[3]);
  return r;
}

/// The compiler's checks also ask whether the system saves the wider registers.
std::vector<BuiltIsa> find_built() {
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (cpuid(1, 0)[2] & bit_F16C) != 0;
  const bool emulates = has_avx2 && avx512::is_emulated;
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  return {
      {{"sse2", &sse2::kernels, &integer_sse2::table}, true},
      {{"avx", &avx::kernels, &integer_sse2::table}, __builtin_cpu_supports("avx") != 0},
      {{"avx2", &avx2::kernels, &integer_avx2::table}, has_avx2},
      {{"avx2_vnni", &avx2::kernels, &integer_avx2_vnni::table},
       emulates || (has_avx2 && (cpuid(7, 1)[0] & bit_AVXVNNI) != 0)},
      {{"avx512", &avx512::kernels, &integer_avx512::table}, emulates || has_avx512},
      {{"avx512_vnni", &avx512::kernels, &integer_avx512_vnni::table}, emulates || has_vnni},
      {{"avx512_bf16", &avx512::kernels, &integer_avx512_vnni::table, avx512::bfloat16_tiles},
       emulates || (has_vnni && __builtin_cpu_supports("avx512bf16"))},
  };
}
#else
std::vector<BuiltIsa> find_built() {
  return {{{"neon", &neon::kernels, &integer_neon::table}, true},
          {{"neon_dot", &neon::kernels, &integer_neon_dot::table}, has_neon_dot_product()}};
}
#endif

/// From the oldest to the best. A CPU may skip some.
const std::vector<BuiltIsa>& built() {
  static const std::vector<BuiltIsa> all = find_built();
  return all;
}

}  // namespace

const std::vector<Isa>& runnable_isas() {
  static const std::vector<Isa> isas = [] {
    std::vector<Isa> runnable;
    for (const auto& [isa, is_runnable] : built()) {
      if (is_runnable) runnable.push_back(isa);
    }
    return runnable;
  }();
  return isas;
}

Isa selected_isa() {
  const std::string cap = environment_variable("SAMPAN_MAX_ISA");
  if (cap.empty()) return runnable_isas().back();
  std::vector<std::string_view> names;
  Isa best = runnable_isas().front();
  for (const auto& [isa, is_runnable] : built()) {
    if (is_runnable) best = isa;
    if (isa.name == cap) return best;
    names.push_back(isa.name);
  }
  fail<DeviceError>("SAMPAN_MAX_ISA is ", quote(cap), ", but on this architecture it must be one of ",
                    join(names, ", "));
}

}  // namespace sampan::cpu
