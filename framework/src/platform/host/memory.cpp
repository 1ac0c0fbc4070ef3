#include "platform/host/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

namespace dtest {
namespace {

namespace fs = std::filesystem;

/// The number after the word `key`, or the file's first word.
std::optional<std::size_t> integer_in(const fs::path& path, const std::string& key = "") {
  std::ifstream file{path};
  for (std::string word; word != key && file >> word;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional{number} : std::nullopt;
}

/// The page cache counts as used, and can be dropped.
std::size_t room_in(const fs::path& group, const char* limit_file, const char* used_key) {
  const auto limit = integer_in(group / limit_file);
  if (!limit) return physical_memory();
  return *limit - std::min(*limit, integer_in(group / "memory.stat", used_key).value_or(0));
}

}  // namespace

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

std::size_t available_host_memory(const fs::path& root) {
  const auto kibibytes = integer_in(root / "proc/meminfo", "MemAvailable:");
  std::size_t room = kibibytes ? *kibibytes * 1024 : physical_memory();
  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    const bool version_1 = line.find(":memory:") != std::string::npos;
    const std::size_t slash = line.find(":/");
    if ((!version_1 && !line.starts_with("0::")) || slash == std::string::npos) continue;
    const fs::path top = root / (version_1 ? "sys/fs/cgroup/memory" : "sys/fs/cgroup");
    // Slurm sets the limit some levels above the task's own group.
    for (fs::path group = line.substr(slash + 2);; group = group.parent_path()) {
      room = std::min(room, version_1 ? room_in(top / group, "memory.limit_in_bytes", "total_rss")
                                      : room_in(top / group, "memory.max", "anon"));
      if (!group.has_relative_path()) break;
    }
  }
  return room;
}

}  // namespace dtest
