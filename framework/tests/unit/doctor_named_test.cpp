// What NCCL's settings name, and what doctor may print of them.
#include <sys/stat.h>

#include <cstdlib>

#include "backend/library_checks.hpp"
#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/files.hpp"
#include "commands/doctor/network.hpp"
#include "preflight/json.hpp"
#include "support.hpp"
#include "util/text.hpp"

namespace dtest::doctor {
namespace {

using testing::Has;

Facts host_with_two_ports(const std::map<std::string, std::string>& settings) {
  Facts facts{.host = "a", .has_rdma = true, .machine = "a", .interfaces = {{"eth0", "10.0.0.1"}}};
  facts.rdma_ports = {"mlx5_0:1", "mlx5_10:2"};
  for (const auto& [name, value] : settings) facts.settings["NCCL_" + name] = {value};
  return facts;
}

/// The problems with devices and interfaces, or "none".
std::string device_problems(const Ranks& ranks) {
  const std::vector<Check> checks{check_devices(ranks, true), check_interfaces(ranks)};
  return count_diagnostics(checks, Severity::problem) == 0 ? "none" : render(checks, false);
}

/// What is said of the files, with one variable set, or "none".
std::string file_problems(const char* variable, const std::string& value, Release nccl = {2, 28}) {
  Facts facts;
  setenv(variable, value.c_str(), 1);
  add_settings(facts, nccl);
  unsetenv(variable);
  if (!facts.endless_files.empty()) return "endless: " + facts.endless_files.front();
  return facts.missing_files.empty() ? "none" : facts.missing_files.front();
}

std::vector<std::string> run_warnings(const Ranks& ranks) {
  std::vector<std::string> texts;
  for (const Check& check : nccl_checks.judge(ranks)) {
    for (const Diagnostic& found : check.diagnostics) texts.push_back(found.text + "\n" + found.mend);
  }
  return texts;
}

TEST_SUITE("doctor") {
  TEST_CASE("the network that NCCL_NET names must be there") {
    Facts facts = host_with_two_ports({{"NET", "ib"}});
    CHECK(device_problems({facts}) == "none");
    facts.verbs_error = "no libibverbs";
    CHECK(device_problems({facts}) == Has{"ib: no libibverbs"});
    facts.has_rdma = false;
    CHECK(device_problems({facts}) == Has{"/dev/infiniband is missing"});
    facts.rdma_ports.clear();
    CHECK(device_problems({facts}) == Has{"no active RDMA port"});
    CHECK(device_problems({host_with_two_ports({{"NET", "IB"}, {"IB_DISABLE", "1"}})}) ==
          Has{"turns it off"});
    CHECK(device_problems({host_with_two_ports({{"NET", "socket"}})}) == "none");
    CHECK(device_problems({host_with_two_ports({{"NET", ""}})}) == Has{"neither NCCL nor a plugin"});
    facts = host_with_two_ports({{"NET", "Libfabric"}});
    facts.plugins = {{"net", "/p.so", "1"}};
    CHECK(device_problems({facts}) == Has{"neither NCCL nor a plugin"});
    facts.plugins[0].offers_named_net = true;
    CHECK(device_problems({facts}) == "none");
  }

  TEST_CASE("each adapter that NCCL_IB_HCA names must be active") {
    const auto with = [](const char* list) {
      return device_problems({host_with_two_ports({{"IB_HCA", list}})});
    };
    for (const char* list : {"mlx5", "mlx5_1", "=mlx5_0:1,mlx5_10", "mlx5_0::3,", "^mlx5_0", "^gone"}) {
      CAPTURE(list);
      CHECK(with(list) == "none");
    }
    CHECK(with("=mlx5_0,mlx5_1") == Has{"no mlx5_1; its active ports are mlx5_0:1, mlx5_10:2"});
    CHECK(with("mlx5_0:2") == Has{"no mlx5_0:2;"});
    CHECK(with("^mlx5") == Has{"leaves none"});
    CHECK(device_problems({host_with_two_ports({{"IB_HCA", "gone"}, {"NET", "Socket"}})}) == "none");
  }

  TEST_CASE("no other way to meet lets a bad interface pass") {
    for (const char* way : {"OOB_NET_ENABLE", "COMM_ID"})
      CHECK(device_problems({host_with_two_ports({{way, "1"}, {"SOCKET_IFNAME", "gone"}})}) ==
            Has{"no interface fits"});
    const auto out_of_band = [](const char* list) {
      return device_problems({host_with_two_ports({{"OOB_NET_ENABLE", "1"}, {"OOB_NET_IFNAME", list}})});
    };
    CHECK(out_of_band("mlx5_0") == "none");
    CHECK(out_of_band("gone") == Has{"no device fits NCCL_OOB_NET_IFNAME"});
    Facts facts = host_with_two_ports({{"COMM_ID", "root:5000"}});
    CHECK(device_problems({facts}) == Has{"no HOST:PORT that resolves"});
    facts.root_address = "10.0.0.2";
    CHECK(device_problems({facts}) == Has{"no address of this host"});
    facts.root_address = "10.0.0.1";
    CHECK(device_problems({facts}) == "none");
  }

  TEST_CASE("ports that NCCL cannot use are a problem between hosts") {
    Ranks ranks(2, host_with_two_ports({}));
    ranks[1].rank = 1;
    ranks[1].has_rdma = false;
    CHECK(device_problems(ranks) == "none");
    ranks[1].host = "b";
    CHECK(device_problems(ranks) == Has{"rank 1 (host b): /dev/infiniband is missing"});
    ranks[1].settings["NCCL_IB_DISABLE"] = {"1"};
    CHECK(device_problems(ranks) == "none");
  }

  TEST_CASE("an expected transport and a chosen address are judged") {
    Ranks ranks(2, host_with_two_ports({}));
    ranks[1].rank = 1;
    ranks[1].host = ranks[1].machine = "b";
    CHECK(check_devices(ranks, true, true).diagnostics.empty());
    ranks[1].rdma_ports.clear();
    CHECK(render({check_devices(ranks, true, true)}, false) == Has{"--expect-transport IB cannot be met"});

    ranks[1].interfaces = {{"eth0", "10.0.0.2"}, {"ib0", "fd00::2", false, true}};
    std::vector<Route> routes = plan_routes(ranks, true, "");
    for (Route& route : routes) {
      if (!route.addresses.empty()) route.result = Route::Result::works;
    }
    CHECK(render({check_network(ranks, routes)}, false) == Has{"an IPv6 address that doctor cannot try"});
  }

  TEST_CASE("a named file must be a plain one within its limit") {
    const testing::TemporaryFolder folder;
    const std::string fifo = folder.path / "fifo";
    const std::string file = folder.path / "file";
    REQUIRE(mkfifo(fifo.c_str(), S_IRWXU) == 0);
    std::ofstream{file} << "\n";
    for (const auto& [variable, most] : {std::pair{"NCCL_CONF_FILE", most_conf_bytes},
                                         {"NCCL_TOPO_FILE", most_xml_bytes},
                                         {"NCCL_GRAPH_FILE", most_xml_bytes}}) {
      CHECK(file_problems(variable, "/dev/null") == "none");
      CHECK(file_problems(variable, "/dev/zero") == Has{"endless: /dev/zero, which NCCL_"});
      CHECK(file_problems(variable, fifo) == Has{"endless: " + fifo});
      CHECK(file_problems(variable, folder.path) == Has{"is a folder"});
      CHECK(file_problems(variable, file + "s") == Has{"does not exist"});
      std::filesystem::resize_file(file, most);
      CHECK(file_problems(variable, file) == "none");
      std::filesystem::resize_file(file, most + 1);
      CHECK(file_problems(variable, file) == Has{"over the limit of 64 "});
    }
    CHECK(file_problems("NCCL_CONF_FILE", "/dev/null", {2, 22}) == Has{"not read before NCCL 2.23"});
    CHECK(file_problems("NCCL_DEBUG_FILE", folder.path / "%h/log") == "none");
    CHECK(file_problems("NCCL_DEBUG_FILE", folder.path / "gone/%h") == Has{"is no folder"});
    std::filesystem::rename(fifo, folder.path / ".nccl.conf");
    const std::string home = environment("HOME");
    CHECK(file_problems("HOME", folder.path, {2, 30}) == Has{".nccl.conf is a pipe"});
    setenv("HOME", home.c_str(), 1);
  }

  TEST_CASE("only a value that NCCL is known to read is shown") {
    Ranks ranks(3);
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      ranks[rank].rank = static_cast<int>(rank);
      const std::string secret = rank == 1 ? "hunter2" : "hunter3";
      ranks[rank].settings = {{"NCCL_AUTH_TOKEN", {secret, "", true}}, {"NCCL_DEBGU", {secret}}};
      ranks[rank].file_faults = parse_nccl_file("NCCL_KEY\"hunter2\"\nNCCL_KEY hunter2", "f").faults;
    }
    std::string text = render({check_variables(ranks), check_names(ranks, true)}, false);
    for (const std::string& warning : run_warnings(ranks)) text += warning;
    CHECK(text == Has{"NCCL_AUTH_TOKEN differs between ranks"});
    CHECK(text == Has{"value 2 (not shown)"});
    CHECK_FALSE(text == Has{"hunter"});
  }
}

}  // namespace
}  // namespace dtest::doctor
