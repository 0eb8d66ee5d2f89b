// Inputs that a file does not declare, but that the engine it was written for takes.
#pragma once

#include <list>

#include "base/function_ref.h"
#include "formats/read_model.h"
#include "sampan/model.h"

namespace sampan {

/// How far a model's inputs may depart from their declarations.
struct Leeway {
  bool is_paddle = false;                            ///< Paddle checks neither sizes nor integer types
  std::vector<DType> dtypes = {};                    ///< of the file's inputs, before any became a picture
  std::vector<std::string> initializer_inputs = {};  ///< ONNX inputs that have a stored default
  /// Loads the model again with other declarations. Empty if its files are out of reach.
  std::function<Model(const formats::Declarations&)> reload = {};
};

/// Declared sizes are compiled into a model, so other ones need a variant of it, which is loaded when they first come.
/// Any number of threads may use this at once.
class Variants {
 public:
  using Work = FunctionRef<void(const Model&, ir::Tensors)>;

  /// Only before the model is shared.
  void allow(Leeway leeway) { leeway_ = std::move(leeway); }

  /// Calls `work` with `model` or a variant, and with the inputs converted where that makes them fit.
  void adapt(const Model& model, ir::Tensors inputs, Work work) const;
  /// As `Model::with_inputs`.
  Model with_inputs(const Model& model, const std::vector<std::string>& names) const;
  void trim() const;

 private:
  using Entry = std::pair<formats::Declarations, Model>;

  Model find_or_load(const formats::Declarations& declarations) const;
  void keep(const formats::Declarations& declarations, const Model& variant) const;

  Leeway leeway_;
  mutable std::list<Entry> kept_;  ///< the latest first; under `fork_safe_lock`
};

/// Whether the tensors have just the dtypes and shapes that are declared.
bool are_as_declared(const std::vector<TensorInfo>& declared, ir::Tensors inputs);

}  // namespace sampan
