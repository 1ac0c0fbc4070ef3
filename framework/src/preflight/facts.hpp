// What each rank finds out about its own set-up. All text in here has been through `printable`.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "os/interfaces.hpp"

namespace dtest::preflight {

inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

struct Setting {
  std::string value;
  std::string file;   ///< The configuration file that set it; empty for the environment.
  bool read = false;  ///< The loaded NCCL or one of its plugins has this name in it.
  /// The value is a list such as NCCL_ALGO's, with a word that the loaded NCCL does not have in it.
  bool has_unknown_word = false;
};

using Settings = std::map<std::string, Setting>;

struct Plugin {
  std::string kind;  ///< "net", "tuner"
  std::string path;
  std::string digest;             ///< Of its constants, which tells two builds apart.
  std::string error;              ///< Why NCCL cannot use it.
  bool is_named = false;          ///< A setting asks for it. NCCL also looks for one of each kind by itself.
  bool offers_named_net = false;  ///< It has the network that NCCL_NET names.
};

struct Facts {
  int rank = 0;
  std::string host;

  // These cost microseconds, and a normal run gathers them too.
  Settings settings;                       ///< NCCL's variables, and the names of those that look like one.
  std::vector<std::string> file_faults;    ///< Lines of its configuration files that NCCL misreads.
  std::vector<std::string> missing_files;  ///< A sentence for each file or folder that NCCL cannot use.
  std::vector<std::string> endless_files;  ///< The same for pipes, devices and files over their limit.
  bool knows_names = false;                ///< Whether `Setting::read` can be trusted when it is false.
  std::uint64_t shm_free = unlimited;
  bool shm_writable = true;
  std::uint64_t locked_bytes = unlimited;
  std::uint64_t open_files = unlimited;  ///< The hard limit, up to which dtest and NCCL raise the soft one.
  bool has_rdma = false;
  std::string rdma_port;           ///< One that is active, as "mlx5_0:1", even if this process cannot use it.
  std::string libfabric_provider;  ///< FI_PROVIDER

  std::string machine;  ///< The same where processes share a kernel and its network.
  std::vector<int> cpus;
  int host_cpus = 0;
  int threads_per_core = 1;
  std::vector<Interface> interfaces;
  std::vector<std::string> rdma_ports;  ///< All that are active.
  std::string verbs_error;              ///< Why libibverbs does not load.
  std::string root_address;             ///< The address that NCCL_COMM_ID names, if it resolves.
  std::vector<Plugin> plugins;
  /// By "dtest", "options", "MPI", "NCCL", "CUDA runtime", "CUDA driver" and "kernel driver".
  std::map<std::string, std::string> versions;
  std::string nccl_path;
  std::string nccl_error;
  std::string stalled;  ///< How the search for these facts broke off, if it did.

  /// Null if the variable is not set.
  [[nodiscard]] const Setting* setting(const std::string& name) const;
  /// Whether the variable is set to a number other than 0.
  [[nodiscard]] bool is_on(const std::string& name) const;
  // Each is empty if there is none.
  [[nodiscard]] std::string value_of(const std::string& name) const;
  [[nodiscard]] std::string version_of(const std::string& part) const;
};

/// Adds the facts that cost microseconds, which a normal run gathers too.
void add_cheap_facts(Facts& facts);
void add_host_facts(Facts& facts);

/// This host's active ports, each as "mlx5_0:1".
std::vector<std::string> active_rdma_ports();

}  // namespace dtest::preflight
