#include "backend/nccl/log/filter.hpp"

#include <sstream>

#include "support.hpp"

namespace dtest::testing {
namespace {

using Variables = std::map<std::string, std::string>;

/// The lines of a short log that the user gets, each by its last word. An empty line is "_".
std::string passed_with(const Variables& variables, int version = 22809) {
  NcclLogFilter filter{variables, version};
  std::string words;
  for (const char* line : {"a:1:1 [0] NCCL INFO NCCL version 2.28.9", "a:1:1 [0] NCCL INFO Using network IB",
                           "", "[2026-01-01 00:00:00] a:1:1 [0] init.cc:1 NCCL WARN trouble", "on two lines",
                           "a:1:1 [0] NCCL INFO AllReduce: 4 Bytes -> Algo RING proto LL",
                           "a:1:1 [0] NCCL INFO Connected all rings"}) {
    std::istringstream passed{filter.pass(line)};
    for (std::string each; std::getline(passed, each);)
      words += (each.empty() ? "_" : each.substr(each.rfind(' ') + 1)) + " ";
  }
  return words;
}

std::string subsystems_for(const char* level, const char* subsystems, bool add_tuning = true) {
  return NcclLogFilter{{{"NCCL_DEBUG", level}, {"NCCL_DEBUG_SUBSYS", subsystems}}, 22809}.subsystems(
      true, add_tuning);
}

TEST_SUITE("nccl_log") {
  TEST_CASE("the user gets the lines of their own level and subsystems") {
    CHECK(passed_with({}).empty());
    CHECK(passed_with({{"NCCL_DEBUG", "nonsense"}}).empty());
    CHECK(passed_with({{"NCCL_DEBUG", "VERSION"}}) == "2.28.9 ");
    CHECK(passed_with({{"NCCL_DEBUG", "warn"}}) == "2.28.9 _ trouble lines ");
    CHECK(passed_with({{"NCCL_DEBUG", "INFO"}}) == "2.28.9 IB _ trouble lines rings ");
    for (const char* subsystems : {"ALL", "init,tuning", "^NET"})
      CHECK(passed_with({{"NCCL_DEBUG", "INFO"}, {"NCCL_DEBUG_SUBSYS", subsystems}}) ==
            "2.28.9 IB _ trouble lines LL rings ");
    CHECK(passed_with({{"NCCL_DEBUG", "WARN"}, {"NCCL_WARN_ENABLE_DEBUG_INFO", "1"}}) ==
          "2.28.9 _ trouble lines rings ");
    // This version prints its version line by itself.
    CHECK(passed_with({{"NCCL_DEBUG", "WARN"}}, 22005) == "_ trouble lines ");
  }

  TEST_CASE("the tuner's lines for each call are only for those who ask for TUNING") {
    NcclLogFilter usual{{{"NCCL_DEBUG", "INFO"}}, 23207};
    NcclLogFilter asking{{{"NCCL_DEBUG", "INFO"}, {"NCCL_DEBUG_SUBSYS", "TUNING"}}, 23207};
    for (const std::string& message : std::vector<std::string>{
             "Best tuning, algorithm, RING, protocol, LL", "Best tuning { .id = 3 }",
             "Input: { .comm = 0x10 }", "No algorithm/protocol for AllReduce tuning mask 0x3."}) {
      CHECK(usual.pass("a:1:1 [0] NCCL INFO " + message).empty());
      CHECK(!asking.pass("a:1:1 [0] NCCL INFO " + message).empty());
    }
    CHECK(!usual.pass("a:1:1 [0] NCCL WARN No algorithm/protocol for AllReduce tuning mask 0x3.").empty());
  }

  TEST_CASE("NCCL gets the user's subsystems and dtest's") {
    CHECK(subsystems_for("WARN", "ALL") == "INIT,TUNING");
    CHECK(subsystems_for("INFO", "COLL,init") == "COLL,INIT,TUNING");
    CHECK(subsystems_for("INFO", "COLL", false) == "COLL,INIT");
    CHECK(subsystems_for("INFO", "^NET,Tuning") == "^NET");
    CHECK(subsystems_for("INFO", "^TUNING") == "ALL");
    CHECK(subsystems_for("INFO", "^ALL") == "INIT,TUNING");
  }

  TEST_CASE("the user's file has the name that NCCL would give it") {
    const auto file = [](const char* level, const char* name) {
      return NcclLogFilter{{{"NCCL_DEBUG", level}, {"NCCL_DEBUG_FILE", name}}, 22809}.file("node.example", 7);
    };
    CHECK(file("INFO", "logs/%h.%p.%%.%x") == "logs/node.7.%.%x");
    CHECK(file("VERSION", "log").empty());
  }
}

}  // namespace
}  // namespace dtest::testing
