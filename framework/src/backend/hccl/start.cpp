#include "start.hpp"

#include <fmt/format.h>

namespace dtest::ascend {

std::vector<CommOptionKey> hccl_option_keys() {
  using enum CommOptionKey::Type;
  return {{"hccl_buffer_size", number, 1, 65536},  // In MB.
          {"group_name", text, 1, 100},
          {"qos_traffic_class", number, 0, 255, 4},
          {"qos_service_level", number, 0, 7},
          {"hccl_op_expansion_mode", number, 0, 6}};
}

HcclComm start_hccl(MPI_Comm members, const CommOptions& options) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(members, &rank);
  MPI_Comm_size(members, &size);

  static int started = 0;
  struct {
    HcclRootInfo root;
    int job_rank;
    int serial;
  } first{{}, 0, ++started};
  MPI_Comm_rank(MPI_COMM_WORLD, &first.job_rank);
  if (rank == 0) check_hccl(HcclGetRootInfo(&first.root), "HcclGetRootInfo");
  if (PMPI_Bcast(&first, sizeof first, MPI_BYTE, 0, members) != MPI_SUCCESS)
    throw Error("MPI_Bcast failed in HCCL's bootstrap");

  HcclCommConfig config{};
  HcclCommConfigInit(&config);
  for (const auto& [key, field] : {std::pair{"hccl_buffer_size", &config.hcclBufferSize},
                                   {"qos_traffic_class", &config.hcclRdmaTrafficClass},
                                   {"qos_service_level", &config.hcclRdmaServiceLevel},
                                   {"hccl_op_expansion_mode", &config.hcclOpExpansionMode}}) {
    if (const auto value = options.get<int>(key)) *field = static_cast<std::uint32_t>(*value);
  }
  // HCCL refuses a name that is in use, and dtest makes many communicators from one set of options.
  if (const auto name = options.get<std::string>("group_name"))
    fmt::format("{}_{}_{}", *name, first.job_rank, first.serial)
        .copy(config.hcclCommName, sizeof config.hcclCommName - 1);

  HcclComm comm = nullptr;
  check_hccl(HcclCommInitRootInfoConfig(static_cast<std::uint32_t>(size), &first.root,
                                        static_cast<std::uint32_t>(rank), &config, &comm),
             "HcclCommInitRootInfoConfig");
  return comm;
}

}  // namespace dtest::ascend
