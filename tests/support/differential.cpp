#include "support/differential.h"

#include <cmath>
#include <cstdlib>

#include <gtest/gtest.h>

#include "api/model_impl.h"
#include "base/elements.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cpu/isa.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "runtime/host_ops.h"
#include "runtime/partition.h"
#include "support/guarded.h"

namespace sampan::test {
namespace {

double epsilon_of(DType dtype) {
  switch (dtype) {
    case DType::float64: return 0x1p-52;
    case DType::float32: return 0x1p-23;
    case DType::float16: return 0x1p-10;
    case DType::bfloat16: return 0x1p-7;
    default: return 0;
  }
}

double terms_of(const ir::Node& node) {
  const auto known = [](const ir::Size& size) {
    return size.is_number() ? static_cast<double>(size.number()) : 1000.0;
  };
  if (node.op().as<ir::MatMul>() != nullptr)
    return known(node.op().as<ir::MatMul>()->geometry(node.operand(0).shape(), node.operand(1).shape()).x.back());
  if (node.op().name().starts_with("conv")) return known(node.operand(1).type().count()) / known(node.result().dim(1));
  return node.op().name().starts_with("reduce") ? known(node.operand(0).type().count()) : 1;
}

/// Runs a graph of one piece with every buffer against a guard page and full of NaN.
std::vector<Tensor> run_guarded(const ir::Graph& graph, ir::Tensors inputs, bool at_start, Precision precision) {
  const auto device = cpu::make_device({.threads = 2, .precision = precision});
  ir::Graph piece = graph.clone();
  ir::expand_views(piece);
  const auto program = device->compile(std::move(piece), false);
  const auto binding = program->bind(inputs, 2, nullptr);
  std::vector<Tensor> scratch;
  std::vector<std::byte*> buffers;
  for (const Lifetime& buffer : binding->scratch()) {
    buffers.push_back(
        scratch.emplace_back(guarded_tensor(DType::uint8, {static_cast<int64_t>(buffer.bytes)}, at_start)).bytes());
  }
  std::vector<Tensor> outputs;
  for (const ir::Type& type : binding->output_types())
    outputs.push_back(guarded_tensor(type.dtype, to_shape(type.shape), at_start));
  binding->run(inputs, outputs, buffers, {});
  return outputs;
}

void expect_close(const std::vector<Tensor>& got, const std::vector<Tensor>& want, double tolerance, const char* what) {
  ASSERT_EQ(got.size(), want.size()) << what;
  for (size_t i = 0; i < got.size(); ++i)
    EXPECT_EQ(difference(got[i], want[i], tolerance), "") << "output " << i << ", " << what;
}

/// Returns the names of the kernels that ran.
std::string check_on_every_isa(const Draw& draw, double tolerance, bool guard_at_start, const std::string& precision) {
  const auto run = [&](LoadOptions options, std::vector<ProfileEntry>* profile = nullptr) {
    options.precision = precision;
    return compile_model(draw.graph.clone(), options).run(draw.inputs, {.profile = profile});
  };
  const std::vector<Tensor> want = run({.device = "reference", .optimize = false});
  expect_close(run({.device = "reference"}), want, tolerance, "reference with rules");
  std::vector<ProfileEntry> profile;
  for (const cpu::Isa& isa : cpu::runnable_isas()) {
    SCOPED_TRACE(isa.name);
    const ScopedVariable cap("SAMPAN_MAX_ISA", std::string(isa.name));
    const std::vector<Tensor> got = run({.threads = 1}, &profile);
    expect_close(got, want, tolerance, "with rules");
    expect_close(run({.threads = 3}), got, 0, "three threads against one");
    expect_close(run({.threads = 1, .disable = {"depth_first", "write_into_concat"}}), got, 0,
                 "op by op against depth first");
    expect_close(run({.threads = 1, .optimize = false}), want, tolerance, "without rules");
    if (partition(draw.graph, host_nodes(draw.graph, false)).size() == 1)
      expect_close(run_guarded(draw.graph, draw.inputs, guard_at_start, parse_precision(precision)), want, tolerance,
                   "guarded");
  }
  std::string kernels;
  for (const ProfileEntry& entry : profile) kernels += entry.kernel + "\n";
  return kernels;
}

}  // namespace

std::string difference(const Tensor& got, const Tensor& want, double tolerance) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape())
    return text(got.dtype(), got.shape(), " is not ", want.dtype(), want.shape());
  if (std::equal(got.bytes(), got.bytes() + got.byte_size(), want.bytes())) return "";
  const std::vector<double> a = elements<double>(got);
  const std::vector<double> b = elements<double>(want);
  double scale = 0;
  for (const double x : b) scale = std::isfinite(x) ? std::max(scale, std::abs(x)) : scale;
  const double allowed = is_float(want.dtype()) ? tolerance * scale : 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) || std::abs(a[i] - b[i]) <= allowed) continue;
    return text("element ", i, " of ", want.shape(), " is ", a[i], ", not ", b[i], " within ", allowed);
  }
  return "";
}

double tolerance_for(const ir::Graph& graph) {
  double total = 0;
  for (const ir::Node& node : graph.nodes()) {
    if (node.is_leaf()) continue;
    // Narrow floats are summed in float32 and rounded once.
    const double epsilon = epsilon_of(node.result().dtype());
    total += epsilon + std::min(epsilon, 0x1p-23) * (8 + 2 * std::sqrt(terms_of(node)));
  }
  return total;
}

void differential(const Case& build, const Expectations& expected) {
  const char* factor = std::getenv("SAMPAN_TEST_DRAWS");
  const int draws = std::max(static_cast<int>(expected.draws * (factor != nullptr ? std::stod(factor) : 1)), 1);
  std::string kernels;
  for (int seed = 0; seed < draws && !testing::Test::HasFailure(); ++seed) {
    Draw draw(seed);
    draw.graph.add_output("y", build(draw));
    draw.graph.remove_unused();
    SCOPED_TRACE(text("seed ", seed, "\n", draw.graph));
    kernels += check_on_every_isa(draw, tolerance_for(draw.graph) * expected.amplification + expected.allowed_error,
                                  seed % 2 == 1, expected.precision);
  }
  if (testing::Test::HasFailure()) return;
  EXPECT_TRUE(draws < expected.draws || kernels.find(expected.kernel) != std::string::npos)
      << "no kernel is named " << expected.kernel;
  EXPECT_TRUE(expected.may_fall_back ||
              (kernels.find("reference") == std::string::npos && kernels.find("scalar") == std::string::npos))
      << "the case fell back to the reference";
}

void ScopedVariable::set(const std::optional<std::string>& value) const {
#ifdef _WIN32
  _putenv_s(name_, value.value_or("").c_str());
#else
  value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
#endif
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
  if (const char* previous = std::getenv(name)) previous_ = previous;
  set(value);
}

ScopedVariable::~ScopedVariable() { set(previous_); }

}  // namespace sampan::test
