#include "doctor/facts.hpp"

#include <dlfcn.h>
#include <netdb.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "doctor/constants.hpp"
#include "doctor/nccl_files.hpp"
#include "doctor/nccl_names.hpp"
#include "doctor/nccl_values.hpp"
#include "doctor/plugins.hpp"

namespace dtest::doctor {
namespace {

namespace fs = std::filesystem;

std::string line_of(const fs::path& path) { return printable_line(trimmed(head_of(path, 256))); }

std::string loaded_nccl() {
  Dl_info found{};
  const void* function = dlsym(RTLD_DEFAULT, "ncclGetVersion");
  return function != nullptr && dladdr(function, &found) != 0 ? found.dli_fname : "";
}

/// {0, 0} if no NCCL is loaded.
Release loaded_release() {
  const auto get = reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "ncclGetVersion"));
  int code = 0;
  return get != nullptr && get(&code) == 0 ? Release{code / 10000, code / 100 % 100} : Release{};
}

/// libibverbs takes the place of sysfs from the same variable.
std::vector<std::string> active_rdma_ports() {
  const std::string sysfs = environment("SYSFS_PATH");
  std::error_code ignored;
  std::set<std::string> active;
  for (const auto& device :
       fs::directory_iterator{(sysfs.empty() ? "/sys" : sysfs) + "/class/infiniband", ignored}) {
    for (const auto& port : fs::directory_iterator{device.path() / "ports", ignored}) {
      if (line_of(port.path() / "state").ends_with(" ACTIVE"))
        active.insert(
            printable_line(device.path().filename().string() + ":" + port.path().filename().string()));
    }
  }
  return {active.begin(), active.end()};
}

/// The address in HOST:PORT or [IPV6]:PORT, as NCCL resolves it; empty if it has none.
std::string address_in(const std::string& endpoint) {
  const std::size_t colon = endpoint.rfind(':');
  if (colon == std::string::npos) return "";
  std::string host = endpoint.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.find_first_of("%]") - 1);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return "";
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  freeaddrinfo(found);
  return text.data();
}

/// Whether `nccl`, the constants of a library, has each word of a list such as "ring;allreduce:^tree".
bool holds_words(const std::string& nccl, std::string list) {
  std::ranges::replace_if(list, [](char c) { return c == ';' || c == ':' || c == '^'; }, ',');
  const std::string folded = lower_case(nccl);
  return std::ranges::all_of(split(list, ','),
                             [&](std::string_view word) { return holds(folded, lower_case(word)); });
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

bool Facts::is_on(const std::string& name) const {
  return std::strtol(value_of(name).c_str(), nullptr, 0) != 0;
}

Facts cheap_facts(bool with_nccl) {
  Facts facts;
  add_cheap_facts(facts, with_nccl);
  if (facts.endless_files.empty()) return facts;
  throw UsageError(facts.endless_files.front() + "; NCCL needs a plain file of a usual size");
}

void add_cheap_facts(Facts& facts, bool with_nccl) {
  if (struct statvfs shm{}; statvfs("/dev/shm", &shm) == 0 && shm.f_blocks > 0)
    facts.shm_free = std::uint64_t{shm.f_bavail} * shm.f_frsize;
  facts.shm_writable = access("/dev/shm", W_OK) == 0;
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0) facts.locked_bytes = limit.rlim_cur;
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) facts.open_files = limit.rlim_max;
  facts.has_rdma = access("/dev/infiniband", F_OK) == 0;
  if (!with_nccl) return;
  if (const auto ports = active_rdma_ports(); !ports.empty()) facts.rdma_port = ports.front();
  facts.libfabric_provider = printable_line(environment("FI_PROVIDER"));
  add_settings(facts, loaded_release());
  if (!std::ranges::all_of(facts.settings, [](const auto& entry) { return is_known_name(entry.first); }))
    mark_read(facts.settings, constants_of(loaded_nccl()));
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
  facts.rdma_ports = active_rdma_ports();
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
  for (const ListVariable& variable : list_variables()) {
    if (const auto set = facts.settings.find(variable.name); set != facts.settings.end())
      set->second.has_unknown_word = facts.knows_names && !holds_words(constants, set->second.value);
  }
  facts.root_address = address_in(facts.value_of("NCCL_COMM_ID"));
  add_plugins(facts, constants);
}

}  // namespace dtest::doctor
