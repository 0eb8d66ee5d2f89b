// Config, and loading the model that it names.
#include <algorithm>
#include <cstdio>
#include <mutex>

#include "base/check.h"
#include "compat/paddle/loader.h"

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
  std::vector<std::string> names = sampan::compat::pass_names();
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
  std::pair files(prog_file, params_file);  // the arguments may be this object's own
  SetModel("");
  sampan::require<sampan::ModelError>(fs::exists(status), quote(files.first), ": ", error.message());
  std::tie(prog_file_, params_file_) = std::move(files);
}

void Config::SetModelBuffer(const char* program, size_t program_size, const char* params, size_t params_size) {
  SetModel("");
  program_bytes_.assign(program, program + program_size);
  params_bytes_.assign(params, params + params_size);
  is_from_memory_ = true;
}

void Config::EnableCustomPasses(const std::vector<std::string>& passes, bool only) {
  if (only) std::ranges::for_each(passes_.AllPasses(), [&](const std::string& name) { DeletePass(name); });
  for (const std::string& name : passes) passes_.AppendPass(name);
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
  const sampan::compat::LoadPlan plan = sampan::compat::plan_load(switches());
  std::ranges::for_each(plan.warnings, warn_once);
  std::string cause;
  for (size_t i = 0;; ++i) {
    try {
      sampan::Model model = load(plan.attempts[i].options);
      if (i > 0) warn_once(text(plan.attempts[i].outcome, ", because ", cause));
      return model;
    } catch (const sampan::Error& error) {
      if (i + 1 == plan.attempts.size()) throw;
      cause = error.what();
    }
  }
}

sampan::compat::Switches Loader::switches() const {
  const auto listed = [](const auto& names) { return std::vector<std::string>(names.begin(), names.end()); };
  return {.threads = config_.threads_,
          .optimize = config_.ir_optim_,
          .deleted_passes = listed(config_.passes_.deleted_),
          .onednn = config_.onednn_,
          .bfloat16 = config_.bfloat16_,
          .bfloat16_op_types = listed(config_.bfloat16_op_types_),
          .gpu = config_.use_gpu_,
          .gpu_id = config_.gpu_device_id_,
          .gpu_precision = static_cast<int>(config_.gpu_precision_),
          .tensorrt_precision = static_cast<int>(config_.tensorrt_precision_),
          .absent_hardware = listed(config_.absent_hardware_)};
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
