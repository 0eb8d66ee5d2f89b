// From Paddle's switches to Sampan's load options.
#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/check.h"
#include "compat/paddle_loader.h"

namespace paddle_infer {
namespace {

using sampan::quote;
using sampan::text;

void warn_once(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> given;
  const std::lock_guard lock(mutex);
  if (given.insert(message).second) std::fputs(text("sampan: warning: ", message, "\n").c_str(), stderr);
}

}  // namespace

std::vector<std::string> PassBuilder::AllPasses() const {
  std::vector<std::string> names = sampan::rule_names();
  std::erase_if(names, [&](const std::string& name) { return deleted_.contains(name); });
  return names;
}

void Config::SetModel(const std::string& model_dir) {
  model_dir_ = model_dir;
  prog_file_ = params_file_ = program_bytes_ = params_bytes_ = "";
  is_from_memory_ = false;
}

void Config::SetModel(const std::string& prog_file, const std::string& params_file) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::status(prog_file, error);
  if (fs::is_directory(status)) return SetModel((fs::path(prog_file) / params_file).string());
  sampan::require<sampan::ModelError>(fs::exists(status), quote(prog_file), ": ", error.message());
  std::pair files(prog_file, params_file);  // the arguments may be this object's own
  SetModel("");
  std::tie(prog_file_, params_file_) = std::move(files);
}

void Config::SetModelBuffer(const char* program, size_t program_size, const char* params, size_t params_size) {
  SetModel("");
  program_bytes_.assign(program, program + program_size);
  params_bytes_.assign(params, params + params_size);
  is_from_memory_ = true;
}

void Config::EnableUseGpu(std::uint64_t memory_pool_init_size_mb, int device_id, Precision precision) {
  use_gpu_ = true;
  gpu_megabytes_ = memory_pool_init_size_mb;
  gpu_device_id_ = device_id;
  gpu_precision_ = precision;
}

std::string Config::Summary() const {
  const std::string model = is_from_memory_ ? "in memory" : quote(prog_file_.empty() ? model_dir_ : prog_file_);
  return text("model: ", model, "\nuse_gpu: ", use_gpu_, "\nthreads: ", threads_ > 0 ? text(threads_) : "all",
              "\nir_optim: ", ir_optim_, "\nbfloat16: ", bfloat16_, "\n");
}

sampan::Model Loader::load() const {
  for (const std::string& feature : config_.lacking_) warn_once(text("running without ", feature));
  if (!config_.other_device_.empty())
    warn_once(text("there is no device ", quote(config_.other_device_), "; running on the best one present"));
  if (config_.use_gpu_ || !config_.other_device_.empty()) {
    if (std::optional<sampan::Model> model = load_on_gpu()) return *model;
  }
  return load(cpu_options());
}

sampan::LoadOptions Loader::cpu_options() const {
  sampan::LoadOptions options{.threads = std::clamp(config_.threads_, 0, sampan::default_threads()),
                              .optimize = config_.ir_optim_,
                              .disable = sampan::rule_names()};
  for (const std::string& kept : config_.passes_.AllPasses()) std::erase(options.disable, kept);
  if (config_.bfloat16_ && config_.onednn_) {
    options.precision = "bf16";
    options.bfloat16_op_types.assign(config_.bfloat16_op_types_.begin(), config_.bfloat16_op_types_.end());
  }
  return options;
}

std::optional<sampan::Model> Loader::load_on_gpu() const {
  sampan::LoadOptions options = cpu_options();
  options.device = text("cuda:", config_.gpu_device_id_);
  options.bfloat16_op_types.clear();
  std::string cause;
  const auto attempt = [&](const char* precision) -> std::optional<sampan::Model> {
    options.precision = precision;
    try {
      return load(options);
    } catch (const sampan::DeviceError& error) {
      cause = error.what();
      return std::nullopt;
    }
  };
  const PrecisionType asked = config_.gpu_precision_;
  if (asked == PrecisionType::kHalf || asked == PrecisionType::kBf16) {
    if (auto model = attempt(asked == PrecisionType::kHalf ? "fp16" : "bf16")) return model;
  }
  std::optional<sampan::Model> model = attempt("fp32");
  if (model && asked != PrecisionType::kFloat32) warn_once("the GPU lacks the precision asked for; running in float32");
  if (!model && config_.use_gpu_) warn_once(text("the GPU cannot be used; running on the CPU: ", cause));
  return model;
}

sampan::Model Loader::load(const sampan::LoadOptions& options) const {
  if (config_.is_from_memory_) {
    return sampan::Model::load_memory(std::as_bytes(std::span(config_.program_bytes_)),
                                      std::as_bytes(std::span(config_.params_bytes_)), options);
  }
  if (!config_.params_file_.empty())
    return sampan::Model::load_files(config_.prog_file_, config_.params_file_, options);
  const std::string& path = config_.prog_file_.empty() ? config_.model_dir_ : config_.prog_file_;
  sampan::require<sampan::ModelError>(!path.empty(), "the Config names no model; call SetModel");
  return sampan::Model::load(path, options);
}

std::string GetVersion() { return text("version: 3.2.2\nsampan: ", sampan::version(), "\n"); }

}  // namespace paddle_infer
