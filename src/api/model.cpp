#include "sampan/model.h"

#include "api/inputs.h"
#include "api/model_impl.h"

namespace sampan {

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  return load_model(Source(path), options);
}

Model Model::load_files(const std::filesystem::path& program, const std::filesystem::path& parameters,
                        const LoadOptions& options) {
  return load_model({program, parameters}, options);
}

Model Model::load_memory(std::span<const std::byte> program, std::span<const std::byte> parameters,
                         const LoadOptions& options) {
  return load_model({program, parameters}, options);
}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->inputs(); }

const std::vector<TensorInfo>& Model::outputs() const { return impl_->outputs(); }

const Metadata& Model::metadata() const { return impl_->metadata(); }

std::vector<Tensor> Model::run(const std::vector<Tensor>& inputs, const RunOptions& options) const {
  if (are_as_declared(impl_->inputs(), inputs)) return impl_->run(inputs, options);
  std::vector<Tensor> outputs;
  impl_->variants().adapt(*this, inputs,
                          [&](const Model& model, ir::Tensors fitted) { outputs = model.impl_->run(fitted, options); });
  return outputs;
}

std::vector<Tensor> Model::run(const std::map<std::string, Tensor>& inputs, const RunOptions& options) const {
  if (inputs.size() <= impl_->inputs().size()) return run(order_inputs(impl_->graph(), inputs), options);
  std::vector<std::string> names;
  for (const auto& entry : inputs) names.push_back(entry.first);
  const Model model = with_inputs(names);
  return model.run(order_inputs(model.impl_->graph(), inputs), options);
}

Model Model::with_inputs(const std::vector<std::string>& names) const {
  return impl_->variants().with_inputs(*this, names);
}

std::map<std::string, Tensor> Model::vjp(const std::vector<Tensor>& inputs, const std::vector<Tensor>& cotangents,
                                         const std::optional<std::vector<std::string>>& wrt,
                                         const RunOptions& options) const {
  return impl_->gradients().vjp(inputs, cotangents, wrt, options);
}

void Model::run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  if (are_as_declared(impl_->inputs(), inputs)) return impl_->run_into(inputs, outputs, options);
  impl_->variants().adapt(
      *this, inputs, [&](const Model& model, ir::Tensors fitted) { model.impl_->run_into(fitted, outputs, options); });
}

void Model::trim() const {
  impl_->workspaces().trim();
  impl_->gradients().trim();
  impl_->variants().trim();
}

std::vector<std::string> Model::op_types() const { return sampan::op_types(impl_->graph()); }

std::string Model::text() const { return to_string(impl_->graph()); }

std::string_view version() { return SAMPAN_VERSION; }

}  // namespace sampan
