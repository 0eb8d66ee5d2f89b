#include "formats/model_file.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/load_allowance.h"

namespace sampan::formats {

namespace fs = std::filesystem;

namespace {

OpenedFiles*& opened_files_of_thread() {
  thread_local OpenedFiles* innermost = nullptr;
  return innermost;
}

}  // namespace

OpenedFiles::OpenedFiles() : outer_(std::exchange(opened_files_of_thread(), this)) {}

OpenedFiles::~OpenedFiles() { opened_files_of_thread() = outer_; }

void OpenedFiles::note(const fs::path& path) {
  for (OpenedFiles* each = opened_files_of_thread(); each != nullptr; each = each->outer_) each->paths_.push_back(path);
}

ModelFile::ModelFile(const fs::path& path) : name_(quote(path.string())), place_(path) {}

ByteStream ModelFile::stream() const {
  return std::visit([](const auto& place) { return ByteStream(place); }, place_);
}

bool ModelFile::is_missing_or_empty() const {
  const auto* path = std::get_if<fs::path>(&place_);
  return (path != nullptr && kind_of(*path) == PathKind::missing) || stream().size() == 0;
}

ByteStream ModelFile::open() const {
  constexpr std::string_view pointer = "version https://git-lfs";
  ByteStream bytes = stream();
  require<ModelError>(bytes.size() > 0, "the file is empty");
  require<ModelError>(bytes.peek(pointer.size()) != pointer,
                      "the file is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
  const auto* path = std::get_if<fs::path>(&place_);
  if (path != nullptr) OpenedFiles::note(*path);
  std::error_code unresolved;
  LoadAllowance::earn(path != nullptr ? fs::canonical(*path, unresolved).string() : name_,
                      static_cast<double>(bytes.size()));
  return bytes;
}

fs::path path_inside(const fs::path& folder, const std::string& name) {
  const fs::path relative(name);
  const bool stays_inside = !name.empty() && name.find('\0') == std::string::npos && !relative.has_root_path() &&
                            std::find(relative.begin(), relative.end(), "..") == relative.end();
  require<ModelError>(stays_inside, quote(name), " does not name a file inside the model's folder");
  return folder / relative;
}

}  // namespace sampan::formats
