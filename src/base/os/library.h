// Shared libraries that are loaded at run time.
#pragma once

#include <filesystem>

namespace sampan {

/// Loads a library for good, and returns the address of one of its symbols. Throws DeviceError with the system's words.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// The program or shared library that holds Sampan's code; empty if the system does not say.
std::filesystem::path own_binary();

}  // namespace sampan
