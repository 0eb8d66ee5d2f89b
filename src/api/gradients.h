// Model::vjp: checking its arguments, and the gradient models that it compiles on demand.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "graph/specializer.h"
#include "sampan/model.h"

namespace sampan {

/// Any number of threads may use it at once. The forward model must outlive it.
class Gradients {
 public:
  explicit Gradients(const Model::Impl& forward) : forward_(forward) {}

  std::map<std::string, Tensor> vjp(ir::Tensors inputs, ir::Tensors cotangents,
                                    const std::optional<std::vector<std::string>>& wrt,
                                    const RunOptions& options) const;
  void trim() const;

 private:
  struct Compiled {
    std::vector<size_t> chosen;  ///< positions of inputs, sorted
    Model model;
  };

  Model model_for(const std::vector<size_t>& chosen) const;
  Model compile(const std::vector<size_t>& chosen) const;
  /// Throws InputError for inputs that the forward model would refuse.
  std::vector<Shape> output_shapes(ir::Tensors inputs, const RunOptions& options) const;

  const Model::Impl& forward_;
  mutable std::once_flag analysed_;
  mutable std::optional<ir::Specializer> specializer_;  ///< none if only running tells the sizes
  mutable std::list<Compiled> compiled_;                ///< the most recently used first; under `fork_safe_lock`
};

}  // namespace sampan
