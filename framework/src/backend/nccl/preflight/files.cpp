#include "backend/nccl/preflight/files.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "backend/nccl/preflight/names.hpp"
#include "util/text.hpp"

namespace dtest::preflight {
namespace {

namespace fs = std::filesystem;

constexpr Release first_with_conf_file{2, 23};
/// Earlier releases ask the user database for the home folder.
constexpr Release first_with_home_variable{2, 30};

std::string home_folder(Release nccl) {
  if (nccl >= first_with_home_variable) return environment("HOME");
  const passwd* user = getpwuid(getuid());
  return user == nullptr ? "" : user->pw_dir;
}

std::string name_file(const std::string& path, std::string_view variable) {
  return printable_line(path) + (variable.empty() ? "" : fmt::format(", which {} names,", variable));
}

/// Notes why NCCL cannot read a file to its end, without opening it. Returns whether NCCL can. `variable` is
/// empty for a file that NCCL reads by default, and which need not exist.
bool inspect_input(Facts& facts, const std::string& path, std::string_view variable, std::size_t most) {
  std::error_code ignored;
  const auto note = [&](std::vector<std::string>& list, const std::string& fault) {
    list.push_back(name_file(path, variable) + " " + fault);
    return false;
  };
  if (!fs::exists(path, ignored)) return !variable.empty() && note(facts.missing_files, "does not exist");
  if (fs::canonical(path, ignored) == "/dev/null") return true;
  if (fs::is_other(path, ignored)) return note(facts.endless_files, "is a pipe or a device");
  if (fs::is_directory(path, ignored)) return note(facts.missing_files, "is a folder");
  if (access(path.c_str(), R_OK) != 0) return note(facts.missing_files, "cannot be read");
  if (fs::file_size(path, ignored) <= most) return true;
  return note(facts.endless_files, most < (1U << 20)
                                       ? fmt::format("is over the limit of {} KiB", most >> 10)
                                       : fmt::format("is over the limit of {} MiB", most >> 20));
}

void inspect_named_paths(Facts& facts) {
  for (const char* variable : {"NCCL_TOPO_FILE", "NCCL_GRAPH_FILE"}) {
    if (const std::string path = facts.value_of(variable); !path.empty())
      inspect_input(facts, path, variable, most_xml_bytes);
  }
  const auto require_folder = [&](const fs::path& folder, const char* variable) {
    std::error_code ignored;
    if (!folder.empty() && !fs::is_directory(folder, ignored))
      facts.missing_files.push_back(name_file(folder, variable) + " is no folder");
  };
  require_folder(facts.value_of("NCCL_CUDA_PATH"), "NCCL_CUDA_PATH");
  for (const char* variable : {"NCCL_DEBUG_FILE", "NCCL_TOPO_DUMP_FILE", "NCCL_GRAPH_DUMP_FILE"}) {
    // NCCL fills in %h and %p, so only the folders before them are known.
    const std::string path = facts.value_of(variable);
    require_folder(fs::path{path.substr(0, path.find('%'))}.parent_path(), variable);
  }
}

}  // namespace

// The environment comes first, then the user's file, then the system's.
void add_settings(Facts& facts, Release nccl) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos || !looks_like_nccl(text)) continue;
    facts.settings[printable_line(text.substr(0, equals))].value =
        text.starts_with("NCCL_") ? printable_line(text.substr(equals + 1)) : "";
  }
  const auto read = [&](const std::string& path, std::string_view variable) {
    if (!inspect_input(facts, path, variable, most_conf_bytes)) return;
    NcclFile file = parse_nccl_file(head_of(path, most_conf_bytes), printable_line(path));
    facts.settings.merge(file.settings);
    std::ranges::move(file.faults, std::back_inserter(facts.file_faults));
  };
  const std::string chosen = environment("NCCL_CONF_FILE");
  if (!chosen.empty() && (nccl == Release{} || nccl >= first_with_conf_file)) {
    read(chosen, "NCCL_CONF_FILE");
  } else {
    if (!chosen.empty())
      facts.missing_files.push_back(name_file(chosen, "NCCL_CONF_FILE") + " is not read before NCCL 2.23");
    read(home_folder(nccl) + "/.nccl.conf", "");
  }
  read("/etc/nccl.conf", "");
  inspect_named_paths(facts);
}

}  // namespace dtest::preflight
