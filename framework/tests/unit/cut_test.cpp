#include "support.hpp"
#include "watchdog/coordinator.hpp"

namespace dtest::testing {
namespace {

/// A hang in a case of the first `group` ranks. A letter a rank names its host, in capitals if it is silent.
Failure hang_among(std::string_view letters, int group = 0) {
  const auto size = static_cast<int>(letters.size());
  Failure failure;
  Coordinator coordinator{size,
                          {[](int, const Message&) {}, [](const Failure&) {},
                           [&](const PostMortem& conclusion) { failure = conclusion.failures.at(0); },
                           [](const std::vector<Frame>&) { return ""; }}};
  std::vector<RankInfo> ranks;
  for (const char letter : letters)
    ranks.push_back({static_cast<int>(ranks.size()), {static_cast<char>(std::tolower(letter))}});
  coordinator.describe(ranks);
  for (int rank = 1; rank < size; ++rank) coordinator.joined(rank);
  const Stage stage{1, 1, group};
  while (!coordinator.is_investigating()) coordinator.tick(0.1, stage);
  for (int rank = 0; rank < size; ++rank) {
    if (std::isupper(letters[static_cast<std::size_t>(rank)]) != 0) continue;
    coordinator.receive(rank, {.type = Message::Type::state,
                               .state = {.serial = 1, .activity = Activity::gate, .quiet_seconds = 9}});
  }
  for (int tick = 0; tick < 30; ++tick) coordinator.tick(0.1, stage);
  return failure;
}

TEST_SUITE("cut") {
  TEST_CASE("a host that is cut off is named") {
    const Failure failure = hang_among("aabbCCdd");
    CHECK(failure.culprits == Ranks{4, 5});
    CHECK(failure.message == Has{"no rank on host c answers"});
    CHECK(hang_among("aBcD").message == Has{"no rank on hosts b, d answers"});
  }

  TEST_CASE("when rank 0 hears no other host, its own is the one cut off") {
    const Failure failure = hang_among("aaBBCCDD");
    CHECK(failure.culprits == Ranks{0, 1});
    CHECK(failure.message == Has{"host a, where rank 0 is, seems cut off"});
    CHECK(hang_among("aBCaBC").culprits == Ranks{0, 3});
  }

  TEST_CASE("between two hosts it is a tie, which ranks outside the case can break") {
    const Failure failure = hang_among("aaBB");
    CHECK(failure.culprits.empty());
    CHECK(failure.message == Has{"host a hears nothing from host b"});
    CHECK(hang_among("aaBBcc", 3).culprits == Ranks{2});
    CHECK(hang_among("aaBBCC", 3).culprits == Ranks{0, 1});
  }

  TEST_CASE("a silent rank whose neighbour answers is no lost host") {
    for (const std::string_view letters : {"aabB", "aaaA"}) {
      const Failure failure = hang_among(letters);
      CHECK(failure.culprits == Ranks{3});
      CHECK(failure.message == Has{"not finished after 1 s\n"});
    }
  }
}

}  // namespace
}  // namespace dtest::testing
