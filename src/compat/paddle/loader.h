#pragma once

#include "compat/switches.h"
#include "sampan/paddle_inference_api.h"

namespace paddle_infer {

/// Loads the model of a Config as nearly as its switches can be honoured, and warns of the rest.
class Loader {
 public:
  explicit Loader(const Config& config) : config_(config) {}
  sampan::Model load() const;

 private:
  sampan::compat::Switches switches() const;
  sampan::Model load(const sampan::LoadOptions& options) const;

  const Config& config_;
};

}  // namespace paddle_infer
