// Reading files and folders. Every failure is a ModelError that gives the cause; callers add the name.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace sampan {

enum class PathKind : std::uint8_t { missing, folder, file };

/// Follows symbolic links. A link that leads nowhere counts as a file, so that opening it reports the fault.
PathKind kind_of(const std::filesystem::path& path);

/// The files directly in `folder`, sorted.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

/// The bytes of a regular file or of a buffer, read from front to back. Files are not mapped: one that is cut under a
/// mapping kills the process.
class ByteStream {
 public:
  explicit ByteStream(const std::filesystem::path& path);
  explicit ByteStream(std::span<const std::byte> memory) : memory_(memory), size_(memory.size()) {}

  std::uint64_t size() const { return size_; }
  std::uint64_t remaining() const { return size_ - position_; }

  /// These throw if too few bytes remain.
  void read(std::span<std::byte> into);
  std::string read_string(std::uint64_t count);
  void skip(std::uint64_t count);
  void require_remaining(std::uint64_t count) const;

  template <class Number>
  Number read_number() {
    Number number{};
    read(std::as_writable_bytes(std::span(&number, 1)));
    return number;
  }

  /// The next `count` bytes, or all that remain, without moving on.
  std::string peek(std::uint64_t count);

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void seek(std::uint64_t position);

  std::unique_ptr<std::FILE, Closer> file_;
  std::span<const std::byte> memory_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace sampan
