// The differential harness: a case builds a random graph, which must give the reference device's answer on every
// instruction set, with and without rules. A failure names its seed; SAMPAN_TEST_DRAWS multiplies the number of seeds.
#pragma once

#include <functional>
#include <string>

#include "support/draw.h"

namespace sampan::test {

/// Builds a graph in the Draw and returns an output, besides any that it adds itself.
using Case = std::function<ir::Value(Draw&)>;

struct Expectations {
  int draws = 24;
  /// Text that the name of some kernel must hold in at least one draw.
  std::string kernel = {};
  /// Whether an op may run on its reference function or on scalar loops.
  bool may_fall_back = kernel == "reference" || kernel.starts_with("scalar");
  /// How many times the usual rounding error the algorithm may make.
  double amplification = 1;
  /// Of the cpu device. The reference stays exact, and `allowed_error` is then added to the tolerance.
  std::string precision = "fp32";
  double allowed_error = 0;
};

/// Also checks that the bits depend neither on the thread count nor on running depth first, and that kernels stay
/// inside their buffers.
void differential(const Case& build, const Expectations& expected = {});

/// Describes how `got` differs from `want` by more than `tolerance` times the largest finite magnitude in `want`, or
/// returns "".
std::string difference(const Tensor& got, const Tensor& want, double tolerance);

/// The rounding error to allow for a graph, from its dtypes and the lengths of its sums.
double tolerance_for(const ir::Graph& graph);

/// Sets an environment variable while it exists.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  void set(const std::optional<std::string>& value) const;

  const char* name_;
  std::optional<std::string> previous_;
};

}  // namespace sampan::test
