#include "formats/paddle/layout.h"

#include <algorithm>
#include <array>

#include "base/check.h"

namespace sampan::formats::paddle {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) { return kind_of(path) == PathKind::file; }

fs::path suffixed(fs::path prefix, std::string_view suffix) { return prefix += suffix; }

fs::path prefix_of(fs::path file) {
  const fs::path extension = file.extension();
  return extension == ".json" || extension == ".pdmodel" || extension == ".pdiparams" ? file.replace_extension() : file;
}

bool has_old_name(const fs::path& file) { return file.filename() == "__model__" || file.filename() == "model"; }

/// Tells a program from the JSON settings that lie beside it, without reading either in full.
bool has_pir_header(const fs::path& file) {
  constexpr std::uint64_t window = 4096;
  const auto holds_header = [](const std::string& part) { return part.find("\"base_code\"") != std::string::npos; };
  try {
    ByteStream stream(file);
    if (holds_header(stream.peek(window))) return true;
    stream.skip(stream.size() - std::min(window, stream.size()));
    return holds_header(stream.peek(window));
  } catch (const ModelError&) {
    return false;
  }
}

/// The program with this prefix, or an empty path.
fs::path program_at(const fs::path& prefix) {
  fs::path pir = suffixed(prefix, ".json");
  fs::path legacy = suffixed(prefix, ".pdmodel");
  if (is_file(pir) && has_pir_header(pir)) return pir;
  if (is_file(legacy)) return legacy;
  return has_old_name(prefix) && is_file(prefix) ? prefix : fs::path();
}

/// Whether a JSON file without a program's header is named like one. Reading it will say what is wrong.
bool is_damaged_program(const fs::path& file) {
  const fs::path prefix = prefix_of(file);
  return file.extension() == ".json" &&
         (has_old_name(prefix) || prefix.filename() == "inference" || is_file(suffixed(prefix, ".pdiparams")));
}

fs::path program_in(const fs::path& folder) {
  std::vector<fs::path> files = files_in(folder);
  std::erase_if(files, [](const fs::path& file) { return file.filename().string().starts_with('.'); });
  std::vector<fs::path> programs;
  for (const fs::path& file : files) {
    const fs::path prefix = prefix_of(file);
    if ((prefix != file || has_old_name(file)) && program_at(prefix) == file) programs.push_back(file);
  }
  if (programs.empty()) std::ranges::copy_if(files, std::back_inserter(programs), is_damaged_program);
  const auto is_onnx = [](const fs::path& file) { return file.extension() == ".onnx"; };
  if (programs.empty()) std::ranges::copy_if(files, std::back_inserter(programs), is_onnx);
  require<ModelError>(!programs.empty(),
                      "the folder holds no Paddle program (NAME.json, NAME.pdmodel or __model__) and no NAME.onnx");
  if (programs.size() == 1) return programs[0];
  std::vector<std::string> names;
  names.reserve(programs.size());
  for (const fs::path& program : programs) names.push_back(quote(program.filename().string()));
  fail<ModelError>("the folder holds several models, so give the path of one: ", join(names, ", "));
}

}  // namespace

fs::path find_program(const fs::path& path) {
  const PathKind kind = kind_of(path);
  if (kind == PathKind::folder) return program_in(path);
  const std::array<fs::path, 4> archives{".tar", ".tgz", ".gz", ".zip"};
  const bool is_archive = std::ranges::count(archives, path.extension()) > 0;
  require<ModelError>(kind != PathKind::file || !is_archive, "this is an archive: unpack it, and load the folder");
  if (kind == PathKind::file && path.extension() != ".pdiparams") return path;
  const fs::path prefix = kind == PathKind::file ? prefix_of(path) : path;
  if (fs::path program = program_at(prefix); !program.empty()) return program;
  if (fs::path onnx = suffixed(prefix, ".onnx"); kind == PathKind::missing && is_file(onnx)) return onnx;
  if (fs::path damaged = suffixed(prefix, ".json"); is_file(damaged)) return damaged;
  require<ModelError>(kind == PathKind::missing, "this is a parameter file, and no program lies beside it");
  fail<ModelError>("there is no such file or folder, and no model with this prefix");
}

ParameterFiles find_parameters(const fs::path& file, const ProgramDesc& program) {
  const fs::path folder = file.parent_path();
  const fs::path prefix = prefix_of(file);
  const fs::path usual = suffixed(prefix, ".pdiparams");
  const bool has_old_layout = prefix == file || prefix.filename() == "__model__";
  if (!has_old_layout || is_file(usual)) return ModelFile(usual);
  const auto is_parameter = [&](VariableId id, std::string_view name) { return program.variables[id].name == name; };
  for (const char* name : {"__params__", "params", "weights"}) {
    const bool holds_one = std::ranges::any_of(program.parameters, [&](auto id) { return is_parameter(id, name); });
    if (!holds_one && is_file(folder / name)) return ModelFile(folder / name);
  }
  std::vector<ModelFile> separate;
  separate.reserve(program.parameters.size());
  for (const VariableId id : program.parameters) separate.emplace_back(path_inside(folder, program.variables[id].name));
  return separate;
}

}  // namespace sampan::formats::paddle
