#include "base/os/library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/check.h"

namespace sampan {

void* load_symbol(const std::filesystem::path& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol != nullptr) return symbol;
  const char* cause = dlerror();
  fail<DeviceError>(cause != nullptr ? cause : "no cause is known");
}

std::filesystem::path own_binary() {
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0)
    return {};
  std::error_code ignored;
  return std::filesystem::canonical(*map->l_name != '\0' ? map->l_name : "/proc/self/exe", ignored);
}

}  // namespace sampan
