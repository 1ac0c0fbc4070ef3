#include "backend/nccl/preflight/transports.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

using Transports = std::set<std::string>;

std::vector<preflight::Facts> two_hosts_with_ports() {
  return {{.host = "a", .rdma_port = "mlx5_0:1"},
          {.host = "a", .rdma_port = "mlx5_0:1"},
          {.host = "b", .rdma_port = "mlx5_1:1"}};
}

std::string transport_verdict(const Transports& used, const std::vector<preflight::Facts>& ranks,
                              const LibraryRequest& request = {}) {
  const auto failure = judge_transports(used, ranks, request);
  return failure ? failure->message : "passes";
}

bool meets(const std::string& expected, const Transports& used) {
  return transport_verdict(used, two_hosts_with_ports(), {.transport = expected}) == "passes";
}

TEST_SUITE("transport") {
  TEST_CASE("sockets fail between hosts that have RDMA ports") {
    auto ranks = two_hosts_with_ports();
    CHECK(transport_verdict({"NET/Socket", "P2P/IPC"}, ranks) ==
          Has{"used NET/Socket, although 2 hosts have an active RDMA port, such as mlx5_0:1 on a"});
    CHECK(transport_verdict({"NET/IB", "NET/Socket"}, ranks) == Has{"used NET/Socket"});
    CHECK(transport_verdict({"NET/Libfabric", "NET/Libfabric/tcp"}, ranks) == Has{"--expect-transport tcp"});
    CHECK(transport_verdict({"NET/IB", "SHM/direct"}, ranks) == "passes");
    ranks.back().rdma_port.clear();
    CHECK(transport_verdict({"NET/Socket"}, ranks) == "passes");
  }

  TEST_CASE("sockets pass where every rank asked for them") {
    for (const auto& [name, value] : {std::pair{"NCCL_NET", "socket"}, {"NCCL_IB_DISABLE", "1"}}) {
      auto ranks = two_hosts_with_ports();
      for (preflight::Facts& facts : ranks) {
        CHECK(transport_verdict({"NET/Socket"}, ranks) != "passes");
        facts.settings[name].value = value;
      }
      CHECK(transport_verdict({"NET/Socket"}, ranks) == "passes");
    }
    auto ranks = two_hosts_with_ports();
    for (preflight::Facts& facts : ranks)
      facts.settings = {{"NCCL_IB_DISABLE", {"0"}}, {"NCCL_SOCKET_IFNAME", {"eth0"}}};
    CHECK(transport_verdict({"NET/Socket"}, ranks) != "passes");
  }

  TEST_CASE("an expected transport has to carry the traffic between hosts") {
    const Transports direct{"NET/IB", "NET/IB/GDRDMA", "P2P/CUMEM"};
    for (const char* name : {"IB", "ib", "NET/IB", "GDRDMA", "IB/GDRDMA"}) CHECK(meets(name, direct));
    for (const char* name : {"Socket", "P2P", "CUMEM", "B", "RDMA"}) CHECK_FALSE(meets(name, direct));
    CHECK(meets("IB", {"NET/IBext_v8"}));
    CHECK(meets("Socket", {"NET/Socket"}));
    CHECK(meets("AWS Libfabric", {"NET/AWS Libfabric"}));
    CHECK_FALSE(meets("GDRDMA", {"NET/IB"}));
    CHECK_FALSE(meets("IB", {"NET/IB", "NET/Socket"}));
    CHECK_FALSE(meets("Libfabric", {"NET/Libfabric", "NET/Libfabric/tcp"}));
    CHECK_FALSE(meets("IB", {"unknown"}));
    CHECK_FALSE(meets("IB", {}));
  }
}

}  // namespace
}  // namespace dtest::testing
