#include "nvidia/late.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>
#include <string>

namespace sampan::cuda {
namespace {

std::string toolkit_major() { return std::to_string(CUDART_VERSION / 1000); }

/// The copy that the process has already; or else that of NVIDIA's wheel beside the plug-in; or else the system's.
void* open_vendor_library(const std::string& file, const std::string& wheel_folder, const std::string& package) {
  if (void* loaded = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD)) return loaded;
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&vendor_function), &plugin);
  const std::filesystem::path wheels = std::filesystem::path(plugin.dli_fname).parent_path().parent_path() / "nvidia";
  for (const auto& path : {wheels / ("cu" + toolkit_major()) / "lib" / file, wheels / wheel_folder / "lib" / file,
                           std::filesystem::path(file)}) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW)) return library;
  }
  throw std::runtime_error(file + " was not found; run `pip install " + package +
                           "`, or set SAMPAN_CUDA_LIBRARIES=never to do without it");
}

}  // namespace

void* vendor_function(const char* name) {
  void* library = std::string_view(name).starts_with("cudnn")
                      ? open_vendor_library("libcudnn.so.9", "cudnn", "nvidia-cudnn-cu" + toolkit_major())
                      : open_vendor_library("libcublasLt.so." + toolkit_major(), "cublas", "nvidia-cublas");
  if (void* function = dlsym(library, name)) return function;
  throw std::runtime_error(std::string("NVIDIA's library lacks ") + name + "; install a later release of it");
}

}  // namespace sampan::cuda
