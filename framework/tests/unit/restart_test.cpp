#include "launcher/restart_policy.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

using Next = RestartPolicy::Decision::Action;

/// A letter for each case: passed, failed, interrupted or not run.
Run attempt_with(std::string_view cases, Run::State state = Run::State::cut_short) {
  Run run{.tests = {{"s", "t"}}, .state = state};
  for (const char letter : cases) {
    const Status status = letter == 'p' ? Status::passed : letter == 'n' ? Status::not_run : Status::failed;
    run.cases.push_back({"s/t", 0, {.status = status, .interrupted = letter == 'i'}});
  }
  return run;
}

TEST_SUITE("restart") {
  TEST_CASE("a whole run gives its own verdict, unless the launcher failed after a pass") {
    const auto decide = [](const char* cases, int code) {
      return RestartPolicy{25, false}.decide(attempt_with(cases, Run::State::complete), code, false);
    };
    CHECK((decide("pp", 0).action == Next::exit));
    CHECK(decide("pp", 0).code == 0);
    CHECK(decide("pf", 0).code == 1);
    CHECK(decide("pp", 2).code == 2);
    CHECK((decide("pp", 139).action == Next::fail_late));
    CHECK((decide("pf", 139).action == Next::exit));
  }

  TEST_CASE("a fatal case restarts the job until none is left") {
    RestartPolicy policy{25, false};
    CHECK((policy.decide(attempt_with("pfnn"), 3, false).action == Next::restart));
    CHECK((policy.decide(attempt_with("pfpf"), 3, false).action == Next::complete));
  }

  TEST_CASE("an interruption is never restarted") {
    for (const auto& [cases, was_signalled] : {std::pair{"pin", false}, {"pfn", true}}) {
      const auto decision = RestartPolicy{25, false}.decide(attempt_with(cases), 3, was_signalled);
      CHECK((decision.action == Next::exit));
      CHECK(decision.code == 3);
    }
  }

  TEST_CASE("--fail-fast ends at a fatal case, and is cut short by a fault outside any") {
    CHECK((RestartPolicy{25, true}.decide(attempt_with("pfn"), 3, false).action == Next::complete));
    CHECK((RestartPolicy{25, true}.decide(attempt_with("ppn"), 3, false).action == Next::exit));
  }

  TEST_CASE("it gives up after two attempts without a case") {
    RestartPolicy policy{25, false};
    CHECK((policy.decide(attempt_with("nn"), 3, false).action == Next::restart));
    CHECK(policy.decide(attempt_with("nn"), 3, false).why == Has{"two attempts in a row"});
  }

  TEST_CASE("--max-restarts counts attempts in a row that ran only their fatal case") {
    RestartPolicy policy{1, false};
    for (const char* cases : {"fnnnnn", "fpfnnn", "fpffnn"})
      CHECK((policy.decide(attempt_with(cases), 3, false).action == Next::restart));
    CHECK(policy.decide(attempt_with("fpfffn"), 3, false).why == Has{"2 attempts in a row"});
  }
}

}  // namespace
}  // namespace dtest::testing
