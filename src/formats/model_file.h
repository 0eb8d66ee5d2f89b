// A file of a model, on disk or in memory.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/os/file.h"

namespace sampan::formats {

class ModelFile {
 public:
  explicit ModelFile(const std::filesystem::path& path);
  ModelFile(std::string name, std::span<const std::byte> contents) : name_(std::move(name)), place_(contents) {}

  /// What errors call it.
  const std::string& name() const { return name_; }
  bool is_missing_or_empty() const;
  /// Throws a ModelError, without the name, if the file is missing, empty or a Git LFS pointer.
  ByteStream open() const;

 private:
  ByteStream stream() const;

  std::string name_;
  std::variant<std::filesystem::path, std::span<const std::byte>> place_;
};

/// While one exists, it notes the files on disk that this thread opens as parts of a model, in order and with repeats.
class OpenedFiles {
 public:
  OpenedFiles();
  OpenedFiles(const OpenedFiles&) = delete;
  OpenedFiles& operator=(const OpenedFiles&) = delete;
  ~OpenedFiles();

  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  static void note(const std::filesystem::path& path);

 private:
  std::vector<std::filesystem::path> paths_;
  OpenedFiles* outer_;
};

/// The file that a model calls `name`. Throws a ModelError if that would lie outside `folder`.
std::filesystem::path path_inside(const std::filesystem::path& folder, const std::string& name);

}  // namespace sampan::formats
