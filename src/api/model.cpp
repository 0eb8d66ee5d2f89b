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
  return impl_->run(inputs, options);
}

std::vector<Tensor> Model::run(const std::map<std::string, Tensor>& inputs, const RunOptions& options) const {
  return impl_->run(order_inputs(impl_->graph(), inputs), options);
}

std::map<std::string, Tensor> Model::vjp(const std::vector<Tensor>& inputs, const std::vector<Tensor>& cotangents,
                                         const std::optional<std::vector<std::string>>& wrt,
                                         const RunOptions& options) const {
  return impl_->gradients().vjp(inputs, cotangents, wrt, options);
}

void Model::run_into(std::span<const Tensor> inputs, std::span<Tensor> outputs, const RunOptions& options) const {
  impl_->run_into(inputs, outputs, options);
}

void Model::trim() const {
  impl_->workspaces().trim();
  impl_->gradients().trim();
}

std::vector<std::string> Model::op_types() const { return sampan::op_types(impl_->graph()); }

std::string Model::text() const { return to_string(impl_->graph()); }

std::string_view version() { return SAMPAN_VERSION; }

}  // namespace sampan
