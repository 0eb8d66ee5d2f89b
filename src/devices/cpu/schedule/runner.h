#pragma once

#include "devices/cpu/denormals.h"
#include "devices/cpu/schedule/schedule.h"
#include "devices/device.h"

namespace sampan::cpu {

/// Runs scheduled work. A run allocates nothing.
class Runner final : public Binding {
 public:
  Runner(Work work, std::vector<ir::Type> output_types, int threads, bool may_chain, Denormals denormals);

  const std::vector<ir::Type>& output_types() const override { return output_types_; }
  /// One entry for each buffer, then one for each stage's threads.
  std::span<const Lifetime> scratch() const override { return lifetimes_; }
  void run(ir::Tensors inputs, std::span<Tensor> outputs, std::span<std::byte* const> buffers,
           const RunOptions& options) override;

 private:
  /// `seconds`, if not null, gathers the time of each link, `seconds_stride` apart for each thread.
  void run_stage(const Stage& stage, std::byte* scratch, const RunOptions& options, double* seconds);
  void run_strip(const Stage& stage, const Strip& strip, std::byte* scratch, int thread, double* seconds);
  void profile_stage(const Stage& stage, std::byte* scratch, const RunOptions& options);

  Work work_;
  std::vector<ir::Type> output_types_;
  int threads_;
  Denormals denormals_;
  std::vector<Stage> stages_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::byte*> addresses_;  ///< by buffer
  size_t places_per_thread_ = 0;
  std::vector<Place> places_;
};

}  // namespace sampan::cpu
