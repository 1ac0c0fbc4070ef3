#include "blame/case.hpp"
#include "support.hpp"
#include "watchdog/coordinator.hpp"

namespace dtest::testing {
namespace {

using Type = Message::Type;

std::string no_symbols(const std::vector<Frame>& /*stack*/) { return ""; }

/// A letter a rank: . passed, a failed assertion, w wrong output, k known defect, 1 and 2 other calls, d
/// other digest.
Outcome judged(std::string_view letters) {
  std::vector<RankState> states;
  for (const char letter : letters) {
    RankState state{.rank = static_cast<int>(states.size()),
                    .ending = Ending::finished,
                    .digests = 1,
                    .digest = letter == 'd' ? 1U : 0U};
    if (letter == 'a') state.findings.push_back({Kind::assertion, "t.cpp:1", "no"});
    if (letter == 'w' || letter == 'k')
      state.findings.push_back({Kind::wrong_data, "output", "bad", letter == 'k' ? "bug" : "", true});
    if (letter == '1' || letter == '2')
      state = {
          .rank = state.rank, .ending = Ending::released, .signature = static_cast<std::uint64_t>(letter)};
    states.push_back(state);
  }
  return judge_case(states, {});
}

/// A letter a rank: g at a gate, t busy in the test, l in the library, f the same with its GPU behind, e left
/// early, c in the start of a communicator, s silent, m just at a gate, u unlinked; A, B and R in its own
/// MPI_Allreduce, MPI_Bcast and MPI_Recv.
Ranks blamed_for_hang(std::string_view letters) {
  const std::map<char, std::string> functions{
      {'A', "MPI_Allreduce"}, {'B', "MPI_Bcast"}, {'R', "MPI_Recv"}, {'t', ""}};
  Evidence evidence;
  for (const char letter : letters) {
    const int rank = evidence.members.emplace_back(static_cast<int>(evidence.members.size()));
    if (letter == 's' || letter == 'u') {
      (letter == 's' ? evidence.silent : evidence.unlinked).push_back(rank);
      continue;
    }
    RankState state{.rank = rank,
                    .activity = Activity::gate,
                    .quiet_seconds = letter == 'm' ? 0.01 : 9,
                    .device_behind = letter == 'f',
                    .stack = {{}}};
    if (letter == 'e') state.ending = Ending::left_early;
    if (letter == 'l' || letter == 'f' || letter == 'c') state.activity = Activity::library;
    state.is_connecting = letter == 'c';
    if (functions.contains(letter)) {
      state.activity = Activity::test;
      state.waits_in = functions.at(letter);
    }
    evidence.states.push_back(state);
  }
  return judge_hang(evidence, 10, {}, no_symbols).culprits;
}

TEST_CASE("in a communicator's start, a rank whose stack differs is a suspect" *
          doctest::test_suite("blame")) {
  Evidence evidence{.members = {0, 1, 2, 3}};
  for (const int rank : evidence.members) {
    // The innermost frame differs on every rank, as they poll.
    const std::vector<Frame> stack{{"libnccl.so.2", static_cast<std::uint64_t>(rank)},
                                   {"libnccl.so.2", rank == 2 ? 70U : 80U},
                                   {"", 90}};
    RankState& state = evidence.states.emplace_back(
        RankState{.rank = rank, .activity = Activity::library, .quiet_seconds = 9, .stack = stack});
    state.is_connecting = true;
  }
  const Failure failure = judge_hang(evidence, 10, {}, no_symbols);
  CHECK(failure.suspects == Ranks{2});
  CHECK(failure.culprits.empty());
  CHECK(failure.message == Has{"its stack differs"});
}

struct Court {
  Court() {
    for (int rank = 1; rank < 4; ++rank) coordinator.joined(rank);
  }

  /// Time passes, and every rank but `absent` answers when asked.
  void pass(double seconds, int absent = -1) {
    for (int tick = 0; tick < seconds * 100; ++tick) {
      coordinator.tick(0.01, stage);
      for (const int rank : std::exchange(asked, {})) {
        if (rank != absent)
          coordinator.receive(
              rank, {.type = Type::state,
                     .state = {.serial = stage.serial, .activity = Activity::gate, .quiet_seconds = 9}});
      }
    }
  }

  void fault(int rank, Fault::Cause cause) {
    coordinator.receive(rank, {.type = Type::fault, .fault = {cause, "text"}});
  }

  Stage stage{1, 5, 4};
  Ranks asked;
  std::vector<PostMortem> conclusions;
  Coordinator coordinator{
      4,
      {[this](int rank, const Message& message) {
         if (message.type == Type::ask) asked.push_back(rank);
       },
       [](const Failure&) {}, [this](const PostMortem& made) { conclusions.push_back(made); }, no_symbols}};
};

TEST_SUITE("blame") {
  TEST_CASE("findings fold, and convict only a proper subset") {
    CHECK(judged("....").status == Status::passed);
    CHECK(judged("aaaaaa.a").failures.at(0).message == "ranks 0-5,7: no");
    CHECK(judged(".aaa").failures.at(0).culprits == Ranks{1, 2, 3});
    CHECK(judged("aaaa").failures.at(0).culprits.empty());
    CHECK(judged("..w.").failures.at(0).suspects == Ranks{2});
    CHECK(judged("..w.").failures.at(0).culprits.empty());
    CHECK(judged(".www").failures.at(0).suspects.empty());
    CHECK(judged(".d..").failures.at(0).suspects == Ranks{1});
    CHECK(judged(".d..").failures.at(0).culprits.empty());
  }

  TEST_CASE("a hang in a communicator's start convicts the ranks that are held up before it") {
    CHECK(blamed_for_hang("cclc") == Ranks{2});
    CHECK(blamed_for_hang("cccc").empty());
    CHECK(blamed_for_hang("ccgc").empty());
  }

  TEST_CASE("of several ranks that are left in the library, none is convicted") {
    CHECK(blamed_for_hang("ggglg") == Ranks{3});
    CHECK(blamed_for_hang("glglg").empty());
  }

  TEST_CASE("a known defect excuses nothing else") {
    CHECK(judged("kkkk").status == Status::known);
    CHECK(judged("kkwk").status == Status::failed);
    CHECK(judged("kkak").status == Status::failed);
  }

  TEST_CASE("in a mismatch the minority is the culprit, and a tie convicts nobody") {
    CHECK(judged("1121").failures.at(0).kind == Kind::mismatch);
    CHECK(judged("1121").failures.at(0).culprits == Ranks{2});
    CHECK(judged("1122").failures.at(0).culprits.empty());
    CHECK(judged("1111").status == Status::failed);
  }

  TEST_CASE("a hang convicts only where the evidence does") {
    for (const char* letters :
         {"ggtg", "AAtA", "llsl", "llfl", "AAeA", "AAgA", "ggAg", "AABA", "BBgB", "gglg", "Rgtg"}) {
      CHECK_MESSAGE(blamed_for_hang(letters) == Ranks{2}, letters);
    }
    for (const char* letters :
         {"tttt", "llll", "ffff", "ggRg", "Bggg", "gRRR", "ggAA", "gmtg", "gutg", "gttt", "lllg", "eeee"}) {
      CHECK_MESSAGE(blamed_for_hang(letters).empty(), letters);
    }
  }

  TEST_CASE_FIXTURE(Court, "each stage has its own deadline, and a suspended job loses no time") {
    for (; stage.serial < 4; ++stage.serial) pass(4.9);
    pass(1);
    coordinator.tick(3600, stage);
    pass(3);
    CHECK(conclusions.empty());
    pass(3, 2);
    REQUIRE(conclusions.size() == 1);
    CHECK(conclusions[0].failures.at(0).culprits == Ranks{2});
  }

  TEST_CASE_FIXTURE(Court, "a limit of 0 is none") {
    stage.limit = 0;
    pass(1000);
    CHECK(conclusions.empty());
  }

  TEST_CASE_FIXTURE(Court, "the first fault is the cause, and later ones are its fallout") {
    coordinator.closed(2);
    for (const int rank : {0, 1, 3}) fault(rank, Fault::Cause::terminated);
    pass(0.3);
    REQUIRE(conclusions.size() == 1);
    CHECK(conclusions[0].failures.at(0).culprits == Ranks{2});
    CHECK_FALSE(conclusions[0].interrupted);
  }

  TEST_CASE_FIXTURE(Court, "a signal to the whole job convicts nobody") {
    for (const int rank : {3, 0, 1}) fault(rank, Fault::Cause::terminated);
    coordinator.closed(2);
    pass(0.3);
    REQUIRE(conclusions.size() == 1);
    CHECK(conclusions[0].failures.at(0).culprits.empty());
    CHECK(conclusions[0].interrupted);
  }

  TEST_CASE_FIXTURE(Court, "ranks that gave up on rank 0 are not lost") {
    coordinator.closed(3);
    fault(1, Fault::Cause::deserted);
    pass(1);
    REQUIRE(conclusions.size() == 1);
    CHECK(conclusions[0].failures.at(0).culprits == Ranks{0});
  }
}

}  // namespace
}  // namespace dtest::testing
