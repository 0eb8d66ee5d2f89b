// What each system provides in its own file: linux.cpp and macos.cpp, which share posix.cpp, and windows.cpp. The other
// files of this folder build on it.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>

namespace sampan::os {

/// Child processes do not inherit it. Null, with errno set, if it fails.
std::FILE* open_to_read(const std::filesystem::path& path);
bool seek(std::FILE* file, std::uint64_t position);

/// Does nothing where there is no fork.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Null if there is not enough memory.
void* map_pages(std::size_t bytes);
void unmap_pages(void* start, std::size_t bytes);
/// Only a hint. The range consists of whole huge pages.
void prefer_huge_pages(void* start, std::size_t bytes);

/// Of one core; 0 if the system does not say.
std::size_t reported_l2_bytes();

}  // namespace sampan::os
