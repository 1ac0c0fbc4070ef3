#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "tests/harness.hpp"

namespace {

std::string output_of_start(const Environment& environment) {
  const Outcome outcome = outcome_of(environment, [] { join(); });
  REQUIRE(outcome.status == 0);
  return outcome.output;
}

/// Rank 0's log, with the subsystems' lines, of a start and of one all-gather of 3 floats on 2 ranks.
void check_log(Environment environment, const std::vector<std::string>& present,
               const std::vector<std::string>& absent = {}) {
  environment.insert(environment.begin(), {"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=init,TUNING"});
  on_ranks(2, environment, [&](int rank) {
    if (std::getenv("APART") != nullptr) setenv("NCCL_HOSTID", rank == 0 ? "a" : "b", 1);
    NcclLog log;
    ncclComm_t comm = join();
    float* output = upload(std::vector<float>(6));
    REQUIRE(ncclAllGather(upload(std::vector<float>(3)), output, 3, ncclFloat32, comm, nullptr) ==
            ncclSuccess);
    download(output, 6);
    const std::string text = log.take();
    if (rank != 0) {
      CHECK_FALSE(has(text, "Bytes ->"));
      CHECK_FALSE(has(text, "Algorithm"));
      return;
    }
    for (const auto& part : present) check_has(text, part);
    for (const auto& part : absent) CHECK_FALSE(has(text, part));
  });
}

}  // namespace

TEST_SUITE_BEGIN("log");

TEST_CASE("levels, subsystems and the banner") {
  CHECK(output_of_start({}).empty());
  CHECK(output_of_start({"NCCL_DEBUG=version"}).starts_with("NCCL version 2.28.9+cuda"));
  CHECK_FALSE(has(output_of_start({"NCCL_DEBUG=WARN"}), "INFO"));
  CHECK(has(output_of_start({"NCCL_DEBUG=INFO"}), "[0] NCCL INFO NCCL version 2.28.9"));
  CHECK(has(output_of_start({"NCCL_DEBUG=INFO"}), "NCCL INFO Using network IB\n"));
  CHECK_FALSE(has(output_of_start({"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=^INIT"}), "Using network"));
  CHECK(has(output_of_start({"NCCL_DEBUG=TRACE", "NCCL_DEBUG_SUBSYS=CALL"}), " NCCL CALL ncclGetUniqueId"));
  const auto with_file = [](int version) {
    return output_of_start({"NCCL_DEBUG=INFO", "NCCL_DEBUG_FILE=/dev/null", nccl_version(version)});
  };
  CHECK(with_file(22105).starts_with("NCCL version 2.21.5"));
  CHECK(with_file(22203).empty());
  const auto with_typo = [](int version) {
    return output_of_start({"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=NET,TYPO", nccl_version(version)});
  };
  CHECK_FALSE(has(with_typo(23003), "Using network"));
  CHECK(has(with_typo(23007), "Using network"));
}

TEST_CASE("a warning starts with a newline, and from 2.26 has a time") {
  const auto warning = [](int version) {
    return outcome_of({"NCCL_DEBUG=WARN", "STANDIN_HOST=node.site", nccl_version(version)},
                      [] { ncclGroupEnd(); })
        .output;
  };
  CHECK(warning(22501).starts_with("\nnode:"));
  CHECK(warning(22602).starts_with("\n[20"));
  CHECK(warning(22602).ends_with(" NCCL WARN ncclGroupEnd without ncclGroupStart\n"));
}

TEST_CASE("the variables are read at the first log call, and again after a reset") {
  for (const int version : {22304, 22403, 22809}) {
    in_process({"NCCL_DEBUG=WARN", nccl_version(version)}, [&] {
      NcclLog first;
      ncclGroupStart();
      ncclGroupEnd();
      NcclLog second;
      setenv("NCCL_DEBUG", "INFO", 1);
      join();
      CHECK_FALSE(has(first.take() + second.take(), "Using network"));
      const auto reset = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "ncclResetDebugInit"));
      REQUIRE((reset != nullptr) == (version >= 22400));
      if (reset == nullptr) return;
      reset();
      NcclLog third;
      join();
      CHECK(has((version < 22700 ? second : third).take(), "Using network"));
    });
  }
}

TEST_CASE("the file's name is expanded, and the file is emptied") {
  in_process({"NCCL_DEBUG=WARN", "STANDIN_HOST=standin-log.site", "NCCL_DEBUG_FILE=/tmp/%h.%p%%%x"}, [] {
    const std::string path = "/tmp/standin-log." + std::to_string(getpid()) + "%%x";
    std::ofstream(path) << "old";
    ncclGroupEnd();
    CHECK(std::ifstream(path).get() == '\n');
    unlink(path.c_str());
  });
}

TEST_CASE("from 2.28.7 the log sees the conf file only if something has loaded it") {
  for (const int version : {22803, 22807}) {
    for (const bool logs_first : {false, true}) {
      in_process({nccl_version(version)}, [&] {
        const std::string path = "/proc/self/fd/" + std::to_string(memfd_create("conf", 0));
        std::ofstream(path) << "#NCCL_NET=none\nNCCL_DEBUG=INFO\nNCCL_DEBUG_FILE=/dev/null\n";
        setenv("NCCL_CONF_FILE", path.c_str(), 1);
        NcclLog log;
        if (logs_first) CHECK((ncclGroupStart() == ncclSuccess && ncclGroupEnd() == ncclSuccess));
        join();
        CHECK(has(log.take(), "Using network") == (version < 22807 || !logs_first));
      });
    }
  }
}

TEST_CASE("each version's line for a call") {
  check_log({nccl_version(21904)}, {}, {"Bytes ->"});
  check_log({nccl_version(22005)}, {"NCCL INFO 24 Bytes -> Algo 1 proto 0 time 10.000"});
  check_log({nccl_version(22304)}, {"NCCL INFO AllGather: 24 Bytes -> Algo 1 proto 0 time "});
  check_log({nccl_version(22403)},
            {"NCCL INFO AllGather: 12 Bytes -> Algo RING proto LL channel{Lo..Hi}={0..0}\n"});
  check_log({nccl_version(23102)}, {"={0..0} cgaClusterSize 4\n"});
  check_log({"STANDIN_TUNING_LINE=something new"}, {"NCCL INFO something new\n"}, {"Bytes ->"});
  check_log({"NCCL_DEBUG_SUBSYS=COLL"},
            {"NCCL INFO AllGather: opCount 0 sendbuff 0x", " count 3 datatype 7 op 0 root 0 "},
            {"Bytes ->", "Channel"});
}

TEST_CASE("the table has no bandwidth for what is missing or ruled out") {
  const std::string none = "    10.0/   0.0 |    20.0/   0.0 |    30.0/   0.0 |";
  check_log({"NCCL_PROTO=^LL"}, {"INFO   Algorithm   |                            Tree                  |",
                                 "INFO   Protocol    |             LL |          LL128 |         Simple |",
                                 "INFO     Broadcast |" + none +
                                     "    10.0/   0.0 |    20.0/ 160.0 |    30.0/ 240.0 |" + none + "\n",
                                 "PAT"});
  check_log({nccl_version(22203)}, {"NVLSTree"}, {"PAT"});
  check_log({"STANDIN_NVLINK=0", nccl_version(23102)},
            {"/ 160.0", "Best tuning, algorithm, RING, protocol, LL"});
  check_log({"STANDIN_NVLINK=0"}, {"/ 240.0"}, {"/ 160.0"});
}

TEST_CASE("links say their transport") {
  check_log({}, {"Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n", "Connected all rings"},
            {"NET/", "all trees"});
  check_log({nccl_version(21805)}, {"0[0] -> 1[1] via P2P/IPC\n", "Connected all trees"});
  check_log({"NCCL_P2P_DISABLE=1"}, {"Channel 00 : 0[0] -> 1[1] via SHM/direct/direct\n"}, {"P2P/"});
  check_log({"APART=1"}, {"Channel 00/0 : 0[0] -> 1[1] [send] via NET/IB/0/GDRDMA\n",
                          "Channel 00/0 : 1[1] -> 0[0] [receive] via NET/IB/0/GDRDMA\n"});
  check_log({"APART=1", "NCCL_NET_GDR_LEVEL=LOC"}, {"via NET/IB/0\n"});
  check_log({"APART=1", "STANDIN_NET=Libfabric"},
            {"Using network Libfabric\n", "via NET/Libfabric/0/GDRDMA\n"});
  for (const char* cause : {"STANDIN_NET=Socket", "NCCL_IB_DISABLE=1", "NCCL_NET=socket"})
    check_log({"APART=1", cause}, {"Using network Socket\n", "via NET/Socket/0\n"}, {"GDRDMA", "WARN"});
}

TEST_CASE("a network that is asked for must exist") {
  in_process({"STANDIN_NET=Socket", "STANDIN_DEVICES=1"}, [] {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.netName = "IB";
    ncclComm_t comm = nullptr;
    CHECK(ncclCommInitRankConfig(&comm, 1, shared_id(), 0, &config) == ncclInvalidUsage);
    setenv("NCCL_NET", "Socket", 1);
    CHECK(ncclCommInitRankConfig(&comm, 1, shared_id(), 0, &config) == ncclSuccess);
  });
}

TEST_CASE("the lines about NVLS") {
  check_log({}, {"NVLS multicast support is available on dev 0 (NVLS_NCHANNELS 16)\n", " 16 nvls channels"});
  check_log({"STANDIN_COMPUTE_CAPABILITY=8.0"}, {"support is not available on dev 0", " 0 nvls channels"});
  check_log({"NCCL_NVLS_ENABLE=0"}, {" 0 nvls channels"}, {"multicast"});
  check_log({nccl_version(22803)}, {" 0 nvls channels"}, {"multicast"});
}

TEST_SUITE_END();
