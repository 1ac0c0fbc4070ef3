#include "preflight/json.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Interface, name, address, loopback, ipv6, running)

namespace preflight {

DTEST_JSON_FIELDS(Setting, value, file, read, has_unknown_word)
DTEST_JSON_FIELDS(Plugin, kind, path, digest, error, is_named, offers_named_net)
DTEST_JSON_FIELDS(Facts, rank, host, settings, file_faults, missing_files, endless_files, knows_names,
                  shm_free, shm_writable, locked_bytes, open_files, has_rdma, rdma_port, libfabric_provider,
                  machine, cpus, host_cpus, threads_per_core, interfaces, rdma_ports, verbs_error,
                  root_address, plugins, versions, nccl_path, nccl_error, stalled)

Json without_defaults(const Facts& own) {
  Json facts = own;
  const Json defaults = Facts{};
  for (const auto& field : defaults.items()) {
    if (facts.at(field.key()) == field.value()) facts.erase(field.key());
  }
  return facts;
}

}  // namespace preflight
}  // namespace dtest
