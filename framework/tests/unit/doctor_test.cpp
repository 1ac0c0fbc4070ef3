#include <algorithm>

#include "backend/nccl/preflight/checks.hpp"
#include "backend/nccl/preflight/names.hpp"
#include "backend/nccl/preflight/rules.hpp"
#include "backend/nccl/preflight/values.hpp"
#include "commands/doctor/network.hpp"
#include "support.hpp"

namespace dtest::doctor {
namespace {

using testing::Has;
using Way = Route::Way;
constexpr std::uint64_t mebibyte = 1 << 20;

Ranks sound_job(int hosts, int each) {
  Ranks ranks;
  for (int rank = 0; rank < hosts * each; ++rank) {
    const int host = rank / each;
    const std::string address = "10.0." + std::to_string(host / 200) + "." + std::to_string(host % 200);
    ranks.push_back({.rank = rank,
                     .host = "n" + std::to_string(host),
                     .settings = {{"NCCL_ALGO", {"Ring"}}},
                     .shm_free = 1024 * mebibyte,
                     .has_rdma = true,
                     .machine = address,
                     .cpus = {2 * (rank % each), 2 * (rank % each) + 1},
                     .host_cpus = 64,
                     .interfaces = {{"lo", "127.0.0.1", true}, {"docker0", "172.17.0.1"}, {"eth0", address}},
                     .versions = {{"NCCL", "2.28.9"}, {"CUDA runtime", "12.4"}, {"CUDA driver", "12.8"}}});
  }
  return ranks;
}

std::vector<Check> all_checks(const Ranks& ranks) {
  return {check_answers(ranks, static_cast<int>(ranks.size())),
          check_program(ranks),
          check_cuda(ranks),
          check_nccl(ranks),
          check_plugins(ranks),
          check_variables(ranks),
          check_names(ranks, true),
          check_values(ranks),
          check_files(ranks),
          check_devices(ranks, true),
          check_interfaces(ranks),
          check_cpus(ranks, true),
          check_shm(ranks, true),
          check_limits(ranks)};
}

/// The one remark on a job of 3 hosts with 2 ranks each, after `spoil` has been at the last host's.
std::string remark_after(const std::function<void(Facts&)>& spoil) {
  Ranks ranks = sound_job(3, 2);
  spoil(ranks[4]);
  spoil(ranks[5]);
  std::vector<Check> checks = all_checks(ranks);
  std::erase_if(checks, [](const Check& check) { return check.diagnostics.empty(); });
  std::string text = render(checks, false);
  if (checks.empty()) return "none";
  INFO(text);
  CHECK((checks.size() == 1 && checks[0].diagnostics.size() == 1));
  CHECK(text == Has{"ranks 4-5 (host n2): "});
  CHECK_FALSE(checks[0].diagnostics[0].mend.empty());
  return text;
}

std::string network_after(const Ranks& ranks, const std::function<bool(const Route&)>& fails) {
  std::vector<Route> routes = plan_routes(ranks, true, "");
  for (Route& route : routes) {
    if (route.result == Route::Result::untried)
      route.result = fails(route) ? Route::Result::fails : Route::Result::works;
  }
  return render({check_network(ranks, routes)}, false);
}

/// "fails: why", "misread: why" or "sound".
std::string reading_of(std::string_view variable, std::string_view value, Release nccl = {2, 28}) {
  const ValueFault fault =
      fault_in(*std::ranges::find(list_variables, variable, &ListVariable::name), value, nccl);
  return fault.text.empty() ? "sound" : (fault.is_fatal ? "fails: " : "misread: ") + fault.text;
}

TEST_SUITE("doctor") {
  TEST_CASE("each flaw gives one remark, which names its host") {
    using F = Facts&;
    CHECK(remark_after([](F) {}) == "none");
    CHECK(remark_after([](F f) { f.stalled = "x hung"; }) == Has{"PROBLEM  ranks"});
    CHECK(remark_after([](F f) { f.versions["NCCL"] = "2.27.3"; }) == Has{"PROBLEM  NCCL"});
    CHECK(remark_after([](F f) { f.nccl_error = "too old"; }) == Has{"NCCL cannot be used"});
    CHECK(remark_after([](F f) { f.versions["CUDA driver"] = "12.10"; }) == Has{"the drivers differ"});
    CHECK(remark_after([](F f) { f.versions["CUDA runtime"] = "12.1"; }) == Has{"different CUDA runtimes"});
    CHECK(remark_after([](F f) { f.plugins = {{"net", "/p.so", "1"}}; }) == Has{"PROBLEM  plugins"});
    CHECK(remark_after([](F f) { f.plugins = {{"net", "", "", "gone"}}; }) == Has{"WARNING  plugins"});
    CHECK(remark_after([](F f) { f.plugins = {{"net", "", "", "gone", true}}; }) == Has{"PROBLEM  plugins"});
    CHECK(remark_after([](F f) { f.missing_files = {"f is gone"}; }) == Has{"PROBLEM  files      f is gone"});
    CHECK(remark_after([](F f) { f.endless_files = {"f is a pipe"}; }) == Has{"PROBLEM  files"});
    CHECK(remark_after([](F f) { f.settings.clear(); }) == Has{"PROBLEM  variables  NCCL_ALGO differs"});
    CHECK(remark_after([](F f) { f.settings["NCCL_HOSTID"] = {"a"}; }) == Has{"WARNING  variables"});
    CHECK(remark_after([](F f) { f.settings["NCCL_DEBGU"] = {"a"}; }) == Has{"Did you mean NCCL_DEBUG?"});
    CHECK(remark_after([](F f) { f.file_faults = {"f, line 2: x"}; }) == Has{"f, line 2: x"});
    CHECK(remark_after([](F f) { f.interfaces.clear(); }) == Has{"PROBLEM  interface"});
    CHECK(remark_after([](F f) { f.cpus = {0}; }) == Has{"2 ranks on 1 of 64 CPUs"});
    CHECK(remark_after([](F f) { f.threads_per_core = 2; }) == Has{"bound to one core"});
    CHECK(remark_after([](F f) { f.shm_free = 64 * mebibyte; }) == Has{"2 ranks may need 256 MiB"});
    CHECK(remark_after([](F f) { f.shm_writable = false; }) == Has{"read-only"});
    CHECK(remark_after([](F f) { f.locked_bytes = 65536; }) == Has{"64 KiB"});
    CHECK(remark_after([](F f) { f.open_files = 256; }) == Has{"below the 268"});
  }

  TEST_CASE("what is harmless raises no alarm") {
    using F = Facts&;
    CHECK(remark_after([](F f) { f.settings["NCCL_DEBUG"] = {"INFO"}; }) == "none");
    CHECK(remark_after([](F f) { f.settings["NCCL_VERSION"] = {"2.28.9"}; }) == "none");
    CHECK(remark_after([](F f) { f.settings["NCCL_ALGO"].file = "/etc/nccl.conf"; }) == "none");
    CHECK(remark_after([](F f) { f.plugins = {{"profiler", "/p.so", "1"}}; }) == "none");
    CHECK(remark_after([](F f) { f.locked_bytes = 65536, f.has_rdma = false; }) == "none");
    Ranks ranks = sound_job(2, 2);
    for (Facts& facts : ranks) {
      facts.settings["NCCL_IB_HCA"] = {facts.host};
      facts.rdma_ports = {facts.host + ":1"};
      facts.settings["NCCL_ALGO2"] = {"1", "", true};
      facts.plugins = {{"net", "/" + facts.host, "1"}};
    }
    for (const Check& check : all_checks(ranks)) CHECK(check.diagnostics.empty());
    ranks[0].shm_free = 64 * mebibyte;
    CHECK(check_shm(ranks, false).diagnostics.empty());
  }

  TEST_CASE("a driver may lag the runtime within its major version") {
    Ranks ranks = sound_job(1, 1);
    ranks[0].versions["CUDA driver"] = "12.2";
    CHECK(check_cuda(ranks).diagnostics.at(0).severity == Severity::note);
    ranks[0].versions["CUDA driver"] = "11.8";
    CHECK(check_cuda(ranks).diagnostics.at(0).severity == Severity::problem);
    ranks[0].versions["CUDA driver"] = "0.0";
    CHECK(check_cuda(ranks).summary == "runtime 12.4, no driver");
  }

  TEST_CASE("slips are told from other programs' names") {
    CHECK(probable_name("nccl_debug", 1) == "NCCL_DEBUG");
    CHECK(probable_name("NCLL_DEBUG", 1) == "NCCL_DEBUG");
    CHECK(probable_name("NCCL_SOCKET_IF_NAME", 1) == "NCCL_SOCKET_IFNAME");
    CHECK(probable_name("NCCL_P2P_DISABLED", 1) == "NCCL_P2P_DISABLE");
    CHECK(probable_name("NCCL_BUFFER_SIZE", 2) == "NCCL_BUFFSIZE");
    for (const char* name : {"NCCL_SHARP_DISABLE", "NCCL_UCX_DISABLE", "NCCL_FASTRAK_IFNAME", "NCCL_A"})
      CHECK(probable_name(name, 2).empty());
    CHECK_FALSE(looks_like_nccl("RCCL_DEBUG"));
    CHECK_FALSE(looks_like_nccl("TORCH_NCCL_BLOCKING_WAIT"));
  }

  TEST_CASE("a file is read as NCCL reads it") {
    const NcclFile file = parse_nccl_file(
        "# NCCL_X\n\nTOKEN = secret\nNCCL_SOCKET_IFNAME==eth0\nNCCL_IB_TC=3 # x\r\nNCCL_ALGO=Ring", "f");
    CHECK(file.faults.empty());
    CHECK(file.settings.size() == 3);
    CHECK(file.settings.at("NCCL_SOCKET_IFNAME").value == "=eth0");
    CHECK(file.settings.at("NCCL_IB_TC").value == "3");
    const auto fault = [](const char* text) { return parse_nccl_file(text, "f").faults.at(0); };
    CHECK(fault("\nexport NCCL_ALGO=Ring") ==
          "f, line 2: NCCL does not see NCCL_ALGO, because of the word export");
    CHECK(fault("NCCL_ALGO = Ring") == Has{"around the name"});
    CHECK(fault(" NCCL_ALGO=Ring") == Has{"around the name"});
    CHECK(fault("NCCL_ALGO: Ring") == Has{"NCCL_ALGO, because of the missing ="});
    CHECK(fault("\xef\xbb\xbfNCCL_ALGO=Ring") == Has{"byte order mark"});
    CHECK(fault("\xff\xfeN") == Has{"UTF-16"});
    CHECK(fault("NCCL_ALGO=\"Ring\"") == Has{"the quotes"});
    CHECK(fault("NCCL_ALGO=Ring # x") == Has{"the comment"});
    CHECK(fault("NCCL_ALGO=Ring\r\n") == Has{"carriage return"});
    CHECK(parse_nccl_file("NCCL_ALGO=Ring\r\n", "f").settings.at("NCCL_ALGO").value == "Ring");
    CHECK(fault("# site\rNCCL_ALGO=Ring\r") == Has{"as one line"});
    CHECK(fault("NCCL_ALGO=Ring ") == Has{"the blanks"});
    CHECK(fault("NCCL_ALGO=Ring\nNCCL_ALGO=Tree") == Has{"line 2: NCCL_ALGO is set again"});
  }

  TEST_CASE("from NCCL 2.24, a list can be for one collective, and an unknown name is an error") {
    const auto algo = [](const char* value) { return reading_of("NCCL_ALGO", value); };
    for (const char* value : {"", "^", "RING", "tree,nvlstree,PAT", "^Ring,CollNetChain", ",Ring,,", "Ring;",
                              ":Ring", "ring,collnetdirect;allreduce:tree,collnetdirect;broadcast:ring",
                              ";;Reduce::^Tree", "allreduce:,;allreduce:tree"}) {
      CAPTURE(value);
      CHECK(algo(value) == "sound");
    }
    CHECK(algo("rnig") == "fails: 'rnig' is no algorithm; did you mean Ring?");
    CHECK(algo("Ring, Tree") == "fails: ' Tree' is no algorithm; did you mean Tree?");
    CHECK(algo("^NVLS_TREE") == Has{"did you mean NVLSTree?"});
    CHECK(algo("Ring,^Tree") == Has{"fails: '^Tree' is no algorithm; a ^ stands only at the start"});
    CHECK(algo("LL") == "fails: 'LL' is no algorithm");
    CHECK(algo("all_reduce:Tree") == Has{"takes a list; did you mean AllReduce?"});
    CHECK(algo("alltoall:Ring") == Has{"fails: 'alltoall' is no collective"});
    CHECK(algo("allreduce:Tree,broadcast:Ring") == Has{"fails: 'broadcast' is no algorithm"});
    CHECK(algo("allreduce:") == Has{"fails: 'allreduce' is no algorithm"});
    for (const char* value : {"allreduce:Tree;Ring", ";Ring"})
      CHECK(algo(value) == Has{"fails: 'Ring' names no collective"});
    CHECK(algo(":") == "fails: a ':' stands alone");
    CHECK(algo("allreduce:Tree:Ring") == "misread: 'Ring' stands after a second ':'");
    CHECK(reading_of("NCCL_PROTO", "^LL128;allreduce:LL128") == "sound");
    CHECK(reading_of("NCCL_PROTO", "LL;reduce:^ll,LL128,simple") ==
          "fails: it allows no protocol for Reduce");
    CHECK(reading_of("NCCL_PROTO", ",;allreduce:LL") ==
          Has{"for AllGather, Broadcast, Reduce, ReduceScatter"});
    CHECK(reading_of("NCCL_PROTO", "^LL,LL,LL") == "sound");
    for (const Release& nccl : {Release{}, Release{2, 24}, Release{2, 30}})
      CHECK(reading_of("NCCL_PROTO", "LL,LL64", nccl) == Has{"fails: 'LL64' is no protocol"});
    CHECK(reading_of("NCCL_PROTO", "LL256", {2, 31}) == Has{"misread: 'LL256'"});
  }

  TEST_CASE("before NCCL 2.24, an unknown name is passed over") {
    constexpr Release old{2, 23};
    CHECK(reading_of("NCCL_ALGO", "^pat,Tree", old) == "sound");
    CHECK(reading_of("NCCL_ALGO", "^pat,Tree", {2, 22}) == "misread: PAT needs NCCL 2.23");
    CHECK(reading_of("NCCL_ALGO", "rnig", old) == Has{"misread: 'rnig'"});
    CHECK(reading_of("NCCL_ALGO", "ring;allreduce:tree", old) ==
          Has{"misread: lists for single collectives"});
    CHECK(reading_of("NCCL_PROTO", "LL,LL64", old) == Has{"misread: 'LL64'"});
    CHECK(reading_of("NCCL_PROTO", "LL64", old) == Has{"fails: 'LL64'"});
    CHECK(reading_of("NCCL_PROTO", "", old) == "fails: it allows no protocol");
  }

  TEST_CASE("a value is judged by the NCCL of its own rank") {
    Ranks ranks = sound_job(3, 1);
    ranks[1].settings["NCCL_ALGO"] = {"rnig", "/etc/nccl.conf"};
    ranks[2].settings["NCCL_ALGO"] = {"rnig"};
    ranks[2].versions["NCCL"] = "2.21.5";
    const std::string text = render({check_values(ranks)}, false);
    CHECK(text == Has{"PROBLEM  values     NCCL fails with this NCCL_ALGO\n"});
    CHECK(text == Has{"rank 1 (host n1): rnig, in /etc/nccl.conf: 'rnig' is no algorithm"});
    CHECK(text == Has{"as it is meant\n           rank 2 (host n2): rnig: "});
    ranks = sound_job(1, 1);
    ranks[0].versions["NCCL"] = "2.99.0";
    ranks[0].settings["NCCL_ALGO"] = {"Butterfly"};
    CHECK(check_values(ranks).diagnostics.at(0).severity == Severity::warning);
    ranks[0].settings["NCCL_ALGO"].has_unknown_word = true;
    CHECK(check_values(ranks).diagnostics.at(0).severity == Severity::problem);
  }

  TEST_CASE("the interface is the one that NCCL would choose") {
    Facts facts = sound_job(1, 1)[0];
    const auto chosen = [&](const char* list) -> std::string {
      facts.settings["NCCL_SOCKET_IFNAME"] = {list};
      const Interface* found = bootstrap_interface(facts);
      return found == nullptr ? "none" : found->name;
    };
    CHECK(chosen("") == "eth0");
    CHECK(chosen("ens,eth") == "eth0");
    CHECK(chosen("=eth") == "none");
    CHECK(chosen("^lo") == "docker0");
    CHECK(chosen("^=lo,docker0") == "eth0");
    facts.interfaces.push_back({"ib0", "10.1.0.1"});
    CHECK(chosen("") == "ib0");
    facts.interfaces.back().running = false;
    CHECK(chosen("") == "eth0");
  }

  TEST_CASE("hosts call only each other, and a failure is laid at the common end") {
    Ranks ranks = sound_job(4, 2);
    for (const Route& route : plan_routes(ranks, true, "")) {
      if (route.way != Way::mpi)
        CHECK(route.addresses == std::vector{ranks.at(static_cast<std::size_t>(route.to)).machine});
    }
    CHECK(network_after(ranks, [](const Route&) { return false; }) == Has{"12 of the 12 ways"});
    const std::string cut = network_after(ranks, [](const Route& r) { return r.to == 4 || r.from == 4; });
    CHECK(cut == Has{"host n2 cannot be reached at 10.0.0.2 from hosts n0, n1, n3\n"});
    CHECK(cut == Has{"host n2 cannot reach hosts n0, n1, n3\n"});
    CHECK(cut.rfind("PROBLEM") == 0);
    CHECK(network_after(ranks, [](const Route& r) { return r.way == Way::mpi; }) ==
          Has{"btl_tcp_if_include"});
    for (Facts& facts : ranks) facts.settings["NCCL_SOCKET_IFNAME"] = {"docker"};
    CHECK(network_after(ranks, [](const Route&) { return false; }) == Has{"Set NCCL_SOCKET_IFNAME"});
    CHECK(plan_routes(sound_job(1, 4), true, "").empty());
  }

  TEST_CASE("4,096 ranks that are all wrong in their own way fit on a page") {
    Ranks ranks = sound_job(512, 8);
    for (Facts& facts : ranks) {
      facts.settings["NCCL_BUFFSIZE"] = {std::to_string(facts.rank)};
      facts.versions["NCCL"] = facts.rank % 2 == 0 ? "2.27.3" : "2.28.9";
      facts.shm_free = static_cast<std::uint64_t>(facts.rank) << 16;
    }
    const std::string text = render(all_checks(ranks), false) +
                             network_after(ranks, [](const Route& route) { return route.to % 3 == 0; });
    CHECK(text.size() < 5000);
    CHECK(text == Has{"(2048 in all) (hosts n0, n1, n2, n3 and 508 more): 2.27.3"});
    CHECK(plan_routes(ranks, false, "").size() <= 512 * 10 * 2);
    ranks.erase(ranks.begin() + 8, ranks.begin() + 16);
    CHECK(check_answers(ranks, 4096).diagnostics.at(0).text == Has{"came from ranks 8-15,"});
  }
}

}  // namespace
}  // namespace dtest::doctor
