#include "devices/plugin/loader.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>
#include <sstream>

#include "base/check.h"
#include "base/os/library.h"
#include "base/os/machine.h"

namespace sampan::plugin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_prefix = "libsampan_";
constexpr std::string_view pip_folder = "sampan_plugins";
constexpr std::array<std::string_view, 3> own_plugins{"cuda", "onednn", "openvino"};

struct AddedFolders {
  std::mutex mutex;
  std::vector<fs::path> all;
};

AddedFolders& added_folders() {
  static AddedFolders folders;
  return folders;
}

/// Sorted; none if the folder cannot be read.
std::set<fs::path> entries_of(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code fault;
  for (fs::directory_iterator at(folder, fault), end; !fault && at != end; at.increment(fault)) entries.insert(*at);
  return entries;
}

std::vector<fs::path> search_path() {
  std::vector<fs::path> folders;
  std::istringstream stream(environment_variable("SAMPAN_PLUGIN_PATH"));
  for (std::string folder; std::getline(stream, folder, path_list_separator);) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  {
    const std::lock_guard lock(added_folders().mutex);
    folders.insert(folders.end(), added_folders().all.begin(), added_folders().all.end());
  }
  // Beside a program, or beside the package that holds this library.
  if (const fs::path home = own_binary().parent_path(); !home.empty()) {
    folders.push_back(home / pip_folder);
    if (home.filename() == "sampan") folders.push_back(home.parent_path() / pip_folder);
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const fs::path environment = environment_variable(variable);
    if (environment.empty()) continue;
    for (const fs::path& entry : entries_of(environment / "lib")) {
      if (entry.filename().string().starts_with("python3")) folders.push_back(entry / "site-packages" / pip_folder);
    }
  }
  return folders;
}

bool is_plugin_name(std::string_view name) {
  return !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::set<std::string> installed_names() {
  std::set<std::string> names;
  for (const fs::path& folder : search_path()) {
    for (const fs::path& file : entries_of(folder)) {
      const std::string stem = file.stem().string();
      if (file.extension() == library_suffix && stem.starts_with(file_prefix) &&
          is_plugin_name(stem.substr(file_prefix.size())))
        names.insert(stem.substr(file_prefix.size()));
    }
  }
  return names;
}

[[noreturn]] void refuse_missing(const std::string& name) {
  require<DeviceError>(std::ranges::count(own_plugins, name) == 0, "device ", quote(name),
                       " is not installed; run `pip install ./plugins/", name, "` in Sampan's source folder");
  std::vector<std::string> known{quote("cpu"), quote("reference")};
  for (const std::string& installed : installed_names()) known.push_back(quote(installed));
  fail<DeviceError>("device ", quote(name), " is not available; use one of ", join(known, ", "),
                    ", or add the folder of its plug-in to SAMPAN_PLUGIN_PATH");
}

bool is_complete(const SampanPlugin& p) {
  const SampanMemory* m = p.memory;
  return p.list_targets && p.open && p.close && p.supports && p.compile && p.destroy_program && p.create_context &&
         p.destroy_context && p.bind && p.destroy_binding && p.run &&
         (!m || (m->identify && m->allocate && m->release && m->upload && m->download && m->finish));
}

const SampanPlugin& load_file(const fs::path& file) {
  const std::string subject = text("the plug-in ", quote(file.string()));
  const SampanPlugin* table = nullptr;
  try {
    table = reinterpret_cast<decltype(&sampan_plugin)>(load_symbol(file, "sampan_plugin"))();
  } catch (const DeviceError& error) {
    fail<DeviceError>(subject, " cannot be loaded: ", quote(error.what()),
                      "; install the driver or library that it needs, or install the plug-in again");
  }
  require<DeviceError>(table != nullptr, subject, " offers no device; install it again");
  require<DeviceError>(table->version == SAMPAN_PLUGIN_VERSION, subject, " was built for version ", table->version,
                       " of the plug-in interface, but this Sampan has version ", SAMPAN_PLUGIN_VERSION,
                       "; rebuild it against this Sampan's headers");
  require<DeviceError>(is_complete(*table), subject, " leaves a function of the interface null; tell its vendor");
  return *table;
}

/// It keeps any exception until the plug-in has returned.
struct FoundTargets {
  std::vector<DeviceInfo> all;
  std::exception_ptr fault;

  static void add(void* self, const char* target, const char* description, const char* problem) noexcept {
    auto& own = *static_cast<FoundTargets*>(self);
    const auto or_empty = [](const char* given) { return given != nullptr ? given : ""; };
    try {
      own.all.push_back({or_empty(target), or_empty(description), or_empty(problem)});
    } catch (...) {
      own.fault = std::current_exception();
    }
  }
};

void add_targets(const std::string& name, std::vector<DeviceInfo>& all) {
  FoundTargets found;
  const SampanTargetList list{&found, FoundTargets::add};
  SampanPluginError error{};
  if (load(name).list_targets(&list, &error) != SAMPAN_PLUGIN_OK) throw DeviceError(message_of(error));
  if (found.fault) std::rethrow_exception(found.fault);
  require<DeviceError>(!found.all.empty(), "the plug-in finds no hardware");
  for (DeviceInfo& info : found.all) {
    info.name = info.name.empty() ? name : text(name, ":", info.name);
    all.push_back(std::move(info));
  }
}

}  // namespace

const SampanPlugin& load(const std::string& name) {
  if (!is_plugin_name(name)) refuse_missing(name);
  for (const fs::path& folder : search_path()) {
    const fs::path file = folder / text(file_prefix, name, library_suffix);
    if (std::error_code ignored; fs::exists(file, ignored)) return load_file(file);
  }
  refuse_missing(name);
}

std::vector<DeviceInfo> list_targets() {
  std::set<std::string> names = installed_names();
  for (const std::string_view name : own_plugins) names.emplace(name);
  std::vector<DeviceInfo> all;
  for (const std::string& name : names) {
    try {
      add_targets(name, all);
    } catch (const DeviceError& error) {
      all.push_back({name, "", error.what()});
    }
  }
  return all;
}

std::string message_of(const SampanPluginError& error) {
  return {error.message, std::ranges::find(error.message, '\0')};
}

}  // namespace sampan::plugin

void sampan::add_plugin_folder(const std::filesystem::path& folder) {
  plugin::AddedFolders& added = plugin::added_folders();
  const std::lock_guard lock(added.mutex);
  if (std::ranges::count(added.all, folder) == 0) added.all.push_back(folder);
}
