// Shared libraries that are loaded at run time.
#pragma once

#include <filesystem>

namespace sampan {

#ifdef _WIN32
constexpr const char* library_suffix = ".dll";
constexpr char path_list_separator = ';';
#else
constexpr const char* library_suffix = ".so";  // CMake names a module so on macOS too
constexpr char path_list_separator = ':';
#endif

/// Loads a library for good, and returns the address of one of its symbols. Throws DeviceError with the system's words.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// The program or shared library that holds Sampan's code; empty if the system does not say.
std::filesystem::path own_binary();

}  // namespace sampan
