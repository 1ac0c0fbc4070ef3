#include "doctor/glance.hpp"

#include "doctor/checks.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Interface, name, address, loopback, ipv6, running)

namespace doctor {

DTEST_JSON_FIELDS(Setting, value, file, read, has_unknown_word)
DTEST_JSON_FIELDS(Plugin, kind, path, digest, error, is_named, offers_named_net)
DTEST_JSON_FIELDS(Facts, rank, host, settings, file_faults, missing_files, endless_files, knows_names,
                  shm_free, shm_writable, locked_bytes, open_files, has_rdma, rdma_port, libfabric_provider,
                  machine, cpus, host_cpus, threads_per_core, interfaces, rdma_ports, verbs_error,
                  root_address, plugins, versions, nccl_path, nccl_error, stalled)

Json glance(const Facts& own) {
  // Without the fields that have their default, as rank 0 reads this from every rank.
  Json facts = own;
  const Json defaults = Facts{};
  for (const auto& field : defaults.items()) {
    if (facts.at(field.key()) == field.value()) facts.erase(field.key());
  }
  return facts;
}

std::vector<Facts> glances(const std::vector<Json>& contributions, const std::vector<RankInfo>& ranks) {
  Ranks all;
  for (const RankInfo& rank : ranks) {
    Facts& facts = all.emplace_back(contributions.at(all.size()).at("glance").get<Facts>());
    facts.rank = rank.rank;
    facts.host = rank.host;
  }
  return all;
}

std::vector<std::string> warnings(const std::vector<Facts>& all, bool on_nccl) {
  std::vector<std::string> texts;
  for (const Check& check : {check_variables(all), check_names(all, false), check_files(all),
                             check_shm(all, on_nccl), check_limits(all)}) {
    for (const Remark& remark : check.remarks)
      texts.push_back("warning: " + remark.text + "\n" + remark.mend);
  }
  return texts;
}

}  // namespace doctor
}  // namespace dtest
