#include "doctor/facts.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include <fmt/format.h>

#include "core/hash.hpp"
#include "core/spelling.hpp"
#include "core/text.hpp"
#include "doctor/nccl_names.hpp"
#include "doctor/nccl_rules.hpp"

namespace dtest::doctor {
namespace {

namespace fs = std::filesystem;

/// The start of a plain file, or nothing.
std::string head_of(const fs::path& path, std::size_t most) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return "";
  std::ifstream file{path, std::ios::binary};
  std::string bytes(most, '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(most));
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  return bytes;
}

std::string line_of(const fs::path& path) { return printable_line(trimmed(head_of(path, 256))); }

/// A library's section .rodata, or nothing. It is a thousandth of NCCL, most of which is device code.
std::string constants_of(const std::string& path) {
  constexpr std::uint64_t most = std::uint64_t{64} << 20;
  std::ifstream file{path, std::ios::binary};
  const auto read = [&](void* into, std::uint64_t offset, std::size_t bytes) {
    file.seekg(static_cast<std::streamoff>(offset));
    return !file.read(static_cast<char*>(into), static_cast<std::streamsize>(bytes)).fail();
  };
  const auto contents = [&](const ElfW(Shdr) & section) {
    std::string bytes(std::min<std::uint64_t>(section.sh_size, most), '\0');
    return read(bytes.data(), section.sh_offset, bytes.size()) ? bytes : "";
  };
  ElfW(Ehdr) header{};
  if (!read(&header, 0, sizeof header) || header.e_shstrndx >= header.e_shnum) return "";
  std::vector<ElfW(Shdr)> sections(header.e_shnum);
  if (!read(sections.data(), header.e_shoff, sections.size() * sizeof sections[0])) return "";
  const std::string names = contents(sections[header.e_shstrndx]);
  for (const auto& section : sections) {
    if (section.sh_name < names.size() && std::string_view{&names[section.sh_name]} == ".rodata")
      return contents(section);
  }
  return "";
}

bool holds(std::string_view constants, const std::string& name) {
  return constants.find(std::string_view{name.c_str(), name.size() + 1}) != std::string_view::npos;
}

void mark_read(Settings& settings, std::string_view constants) {
  for (auto& [name, setting] : settings) setting.read |= name.starts_with("NCCL_") && holds(constants, name);
}

std::string loaded_nccl() {
  Dl_info found{};
  const void* function = dlsym(RTLD_DEFAULT, "ncclGetVersion");
  return function != nullptr && dladdr(function, &found) != 0 ? found.dli_fname : "";
}

/// libibverbs takes the place of sysfs from the same variable.
std::string active_rdma_port() {
  const std::string sysfs = environment("SYSFS_PATH");
  std::error_code ignored;
  std::set<std::string> active;
  for (const auto& device :
       fs::directory_iterator{(sysfs.empty() ? "/sys" : sysfs) + "/class/infiniband", ignored}) {
    for (const auto& port : fs::directory_iterator{device.path() / "ports", ignored}) {
      if (line_of(port.path() / "state").ends_with(" ACTIVE"))
        active.insert(device.path().filename().string() + ":" + port.path().filename().string());
    }
  }
  return active.empty() ? "" : printable_line(*active.begin());
}

/// NCCL asks the user database, and not the variable HOME.
std::string home_folder() {
  const passwd* user = getpwuid(getuid());
  return user == nullptr ? "" : user->pw_dir;
}

/// The environment comes first, then the user's file, then the system's.
void add_settings(Facts& facts) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals == std::string_view::npos || !looks_like_nccl(text)) continue;
    facts.settings[printable_line(text.substr(0, equals))].value =
        text.starts_with("NCCL_") ? printable_line(text.substr(equals + 1)) : "";
  }
  const std::string chosen = environment("NCCL_CONF_FILE");
  if (!chosen.empty() && access(chosen.c_str(), R_OK) != 0)
    facts.file_faults.push_back(printable_line(chosen) + ", which NCCL_CONF_FILE names, cannot be read");
  for (const std::string& path :
       {chosen.empty() ? home_folder() + "/.nccl.conf" : chosen, std::string{"/etc/nccl.conf"}}) {
    NcclFile file = parse_nccl_file(head_of(path, std::size_t{64} << 10), printable_line(path));
    facts.settings.merge(file.settings);
    std::ranges::move(file.faults, std::back_inserter(facts.file_faults));
  }
}

/// False if it is nowhere to be found.
bool load(Plugin& plugin, const std::string& file, Settings& settings) {
  void* const handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    const std::string error = dlerror();
    plugin.error = printable_line(error);
    return !error.starts_with(file + ": ") || error.find("No such file") == std::string::npos;
  }
  const std::string constants = constants_of(map->l_name);
  mark_read(settings, constants);
  plugin.path = printable_line(map->l_name);
  plugin.digest = fmt::format("{:08x}", hash_text(constants) >> 32);
  plugin.error.clear();
  return true;
}

void add_plugins(Facts& facts) {
  for (const auto& [kind, variable] : plugin_kinds) {
    const std::string value = facts.value_of(variable);
    if (lower_case(value) == "none" || lower_case(value) == "static_plugin") continue;
    for (const std::string& asked : value.empty() ? std::vector<std::string>{""} : split_list(value)) {
      Plugin plugin{kind};
      const bool exists = std::ranges::any_of(plugin_files(kind, asked), [&](const std::string& file) {
        return load(plugin, file, facts.settings);
      });
      if (exists || !asked.empty()) facts.plugins.push_back(std::move(plugin));
    }
  }
}

}  // namespace

const Setting* Facts::setting(const std::string& name) const {
  const auto found = settings.find(name);
  return found == settings.end() ? nullptr : &found->second;
}

std::string Facts::value_of(const std::string& name) const {
  const Setting* found = setting(name);
  return found == nullptr ? "" : found->value;
}

std::string Facts::version_of(const std::string& part) const {
  const auto found = versions.find(part);
  return found == versions.end() ? "" : found->second;
}

Facts cheap_facts(bool with_nccl) {
  Facts facts;
  if (struct statvfs shm{}; statvfs("/dev/shm", &shm) == 0 && shm.f_blocks > 0)
    facts.shm_free = std::uint64_t{shm.f_bavail} * shm.f_frsize;
  facts.shm_writable = access("/dev/shm", W_OK) == 0;
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0) facts.locked_bytes = limit.rlim_cur;
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) facts.open_files = limit.rlim_max;
  facts.has_rdma = access("/dev/infiniband", F_OK) == 0;
  if (!with_nccl) return facts;
  facts.rdma_port = active_rdma_port();
  facts.libfabric_provider = printable_line(environment("FI_PROVIDER"));
  add_settings(facts);
  if (!std::ranges::all_of(facts.settings, [](const auto& entry) { return is_known_name(entry.first); }))
    mark_read(facts.settings, constants_of(loaded_nccl()));
  return facts;
}

void add_host_facts(Facts& facts) {
  std::error_code ignored;
  facts.machine =
      line_of("/proc/sys/kernel/random/boot_id") + fs::read_symlink("/proc/self/ns/net", ignored).string();
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) facts.cpus.push_back(static_cast<int>(cpu));
    }
  }
  facts.host_cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  facts.threads_per_core = line_of("/sys/devices/system/cpu/smt/active") == "1" ? 2 : 1;
  facts.interfaces = interfaces();
  for (Interface& each : facts.interfaces) each.name = printable_line(each.name);
  if (const std::string driver = line_of("/sys/module/nvidia/version"); !driver.empty())
    facts.versions["kernel driver"] = driver;
}

void add_nccl_facts(Facts& facts) {
  const std::string path = loaded_nccl();
  const std::string constants = constants_of(path);
  facts.nccl_path = printable_line(path);
  facts.knows_names = holds(constants, "NCCL_BUFFSIZE");  // Every NCCL has it.
  mark_read(facts.settings, constants);
  add_plugins(facts);
}

}  // namespace dtest::doctor
