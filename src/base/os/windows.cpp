// Text is UTF-8 throughout Sampan, as libstdc++ has it for paths too, and only this file speaks UTF-16.
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// That must come first.
#include <malloc.h>
#include <psapi.h>

#include <algorithm>
#include <vector>

#include "base/check.h"
#include "base/os/library.h"
#include "base/os/machine.h"
#include "base/os/memory.h"
#include "base/os/system.h"

namespace sampan {
namespace {

constexpr DWORD longest_text = 32768;

/// The workers outlive every model, so their code must never be unloaded.
const HMODULE own_module = [] {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&own_binary), &module);
  return module;
}();

/// Of the group of at most 64 CPUs that the process runs in.
std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> topology() {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (GetLogicalProcessorInformation(parts.data(), &bytes) == 0) parts.clear();
  return parts;
}

}  // namespace

std::FILE* os::open_to_read(const std::filesystem::path& path) { return _wfopen(path.c_str(), L"rbN"); }

bool os::seek(std::FILE* file, std::uint64_t position) { return _fseeki64(file, position, SEEK_SET) == 0; }

void os::on_fork(void (*)(), void (*)(), void (*)()) {}

void* os::map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void os::unmap_pages(void* start, std::size_t) { VirtualFree(start, 0, MEM_RELEASE); }

void os::prefer_huge_pages(void*, std::size_t) {}  // they need a privilege

std::size_t os::reported_l2_bytes() {
  for (const auto& part : topology())
    if (part.Relationship == RelationCache && part.Cache.Level == 2) return part.Cache.Size;
  return 0;
}

int usable_cores() {
  DWORD_PTR allowed = 0, present = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) == 0 || allowed == 0) allowed = ~DWORD_PTR{0};
  const auto is_usable_core = [&](const SYSTEM_LOGICAL_PROCESSOR_INFORMATION& part) {
    return part.Relationship == RelationProcessorCore && (part.ProcessorMask & allowed) != 0;
  };
  return std::max(static_cast<int>(std::ranges::count_if(topology(), is_usable_core)), 1);
}

void release_free_memory() { _heapmin(); }

MemoryUse memory_use() {
  PROCESS_MEMORY_COUNTERS counters{};
  K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return {counters.WorkingSetSize, counters.PeakWorkingSetSize};
}

/// The C library keeps a copy of the environment, which misses what a host with another C library sets.
std::string environment_variable(const char* name) {
  std::wstring value(longest_text, L'\0');
  value.resize(GetEnvironmentVariableW(std::filesystem::path(name).c_str(), value.data(), longest_text));
  return std::filesystem::path(value).string();
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  const HMODULE module = LoadLibraryExW(std::filesystem::absolute(library).c_str(), nullptr,
                                        LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC symbol = module != nullptr ? GetProcAddress(module, name) : nullptr;
  if (symbol == nullptr) fail<DeviceError>(std::system_category().message(static_cast<int>(GetLastError())));
  return reinterpret_cast<void*>(symbol);
}

std::filesystem::path own_binary() {
  std::wstring name(longest_text, L'\0');
  name.resize(GetModuleFileNameW(own_module, name.data(), longest_text));
  return name;
}

}  // namespace sampan
#endif
