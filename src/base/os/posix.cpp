#ifndef _WIN32
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>

#include "base/check.h"
#include "base/os/library.h"
#include "base/os/machine.h"
#include "base/os/system.h"

namespace sampan {

std::FILE* os::open_to_read(const std::filesystem::path& path) { return std::fopen(path.c_str(), "rbe"); }

bool os::seek(std::FILE* file, std::uint64_t position) {
  return fseeko(file, static_cast<off_t>(position), SEEK_SET) == 0;
}

void os::on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void* os::map_pages(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start != MAP_FAILED ? start : nullptr;
}

void os::unmap_pages(void* start, std::size_t bytes) { munmap(start, bytes); }

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol != nullptr) return symbol;
  const char* cause = dlerror();
  fail<DeviceError>(cause != nullptr ? cause : "no cause is known");
}

}  // namespace sampan
#endif
