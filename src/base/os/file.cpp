#include "base/os/file.h"

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/check.h"
#include "base/os/system.h"

namespace sampan {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "model files are little-endian and are read as they are");

[[noreturn]] void cannot_read(const std::error_code& error) {
  require<ModelError>(error != std::errc::no_such_file_or_directory, "the file is missing");
  fail<ModelError>("cannot be read: ", error.message());
}

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

PathKind kind_of(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return PathKind::folder;
  return fs::symlink_status(path, ignored).type() == fs::file_type::not_found ? PathKind::missing : PathKind::file;
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
    if (kind_of(entry->path()) == PathKind::file) files.push_back(entry->path());
  }
  if (error) cannot_read(error);
  std::sort(files.begin(), files.end());
  return files;
}

ByteStream::ByteStream(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) cannot_read(error);
  require<ModelError>(fs::is_regular_file(status), "is not a regular file");  // opening a pipe could wait for ever
  size_ = fs::file_size(path, error);
  if (error) cannot_read(error);
  file_.reset(os::open_to_read(path));
  if (!file_) cannot_read(last_error());
}

void ByteStream::require_remaining(std::uint64_t count) const {
  require<ModelError>(count <= remaining(), "the file is cut short: ", count, " bytes should follow at offset ",
                      position_, ", but only ", remaining(), " do");
}

void ByteStream::read(std::span<std::byte> into) {
  require_remaining(into.size());
  if (!file_) {
    std::ranges::copy(memory_.subspan(position_, into.size()), into.begin());
  } else if (std::fread(into.data(), 1, into.size(), file_.get()) != into.size()) {
    require<ModelError>(std::feof(file_.get()) == 0, "the file was cut short while it was being read");
    cannot_read(last_error());
  }
  position_ += into.size();
}

std::string ByteStream::read_string(std::uint64_t count) {
  require_remaining(count);
  std::string bytes(count, '\0');
  read(std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void ByteStream::skip(std::uint64_t count) {
  require_remaining(count);
  seek(position_ + count);
}

std::string ByteStream::peek(std::uint64_t count) {
  std::string bytes = read_string(std::min(count, remaining()));
  seek(position_ - bytes.size());
  return bytes;
}

void ByteStream::seek(std::uint64_t position) {
  if (file_ && !os::seek(file_.get(), position)) cannot_read(last_error());
  position_ = position;
}

}  // namespace sampan
