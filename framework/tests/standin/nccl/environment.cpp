#include "nccl/environment.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mutex>

#include "common/settings.hpp"

namespace standin {
namespace {

void load_conf_file(const std::string& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t equals = line.find('=');
    if (line.starts_with('#') || equals == std::string::npos) continue;
    setenv(line.substr(0, equals).c_str(), line.substr(equals + 1).c_str(), 0);
  }
}

}  // namespace

void load_conf_files() {
  static std::once_flag once;
  std::call_once(once, [] {
    const char* named = nccl_from(22300) ? std::getenv("NCCL_CONF_FILE") : nullptr;
    if (named != nullptr && *named != '\0') {
      load_conf_file(named);
    } else if (const passwd* user = getpwuid(getuid())) {  // NCCL does not look at HOME.
      load_conf_file(std::string(user->pw_dir) + "/.nccl.conf");
    }
    load_conf_file("/etc/nccl.conf");
  });
}

std::optional<std::string> nccl_text(const char* name) {
  load_conf_files();
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return value;
}

std::int64_t nccl_variable(const char* name, std::int64_t fallback) {
  return parse_integer(nccl_text(name).value_or("")).value_or(fallback);
}

bool nccl_from(int version) { return settings().nccl_version >= version; }

}  // namespace standin
