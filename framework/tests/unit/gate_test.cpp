#include "consensus/gate.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <numeric>

#include "consensus/member_gate.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

/// Ranks as threads.
class FakeJob {
 public:
  class Rank final : public Transport {
   public:
    Rank(FakeJob& job, int number) : job_(job), number_(number) {}
    [[nodiscard]] int rank() const override { return number_; }

    void send(int to, const Ballot& ballot) const override {
      const std::scoped_lock lock{job_.mutex_};
      job_.queues_[{number_, to}].push_back(ballot);
      ++job_.messages;
      job_.arrived_.notify_all();
    }

    [[nodiscard]] Ballot receive(int from) const override {
      std::unique_lock lock{job_.mutex_};
      std::deque<Ballot>& queue = job_.queues_[{from, number_}];
      if (!job_.arrived_.wait_for(lock, std::chrono::seconds(20), [&] { return !queue.empty(); }))
        throw Error("a vote hangs");
      const Ballot ballot = queue.front();
      queue.pop_front();
      return ballot;
    }

   private:
    FakeJob& job_;
    int number_;
  };

  /// Runs one case. `body` makes the votes up to leaving, and this gives each rank's state after those.
  template <class Body>
  std::vector<Gate::State> run(int size, Body body, bool always_reports = false) {
    std::vector<int> group(static_cast<std::size_t>(size));
    std::iota(group.begin(), group.end(), 0);
    std::vector<std::future<Gate::State>> ranks(group.size());
    std::ranges::transform(group, ranks.begin(), [&](int number) {
      return std::async(std::launch::async, [&, number] {
        const Rank rank{*this, number};
        Gate gate{rank, group, always_reports};
        body(gate, number);
        const Gate::State state = gate.state();
        if (state == Gate::State::reporting) gate.close();
        if (number == 0) {
          others_left_early = closed_ > 0;
          gate.held_answer().release(rank);
        }
        ++closed_;
        return state;
      });
    });
    std::vector<Gate::State> states(group.size());
    std::ranges::transform(ranks, states.begin(), [](auto& rank) { return rank.get(); });
    CHECK(std::ranges::all_of(queues_, [](const auto& entry) { return entry.second.empty(); }));
    CHECK_FALSE(others_left_early);
    return states;
  }

  int messages = 0;
  bool others_left_early = false;

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::pair<int, int>, std::deque<Ballot>> queues_;
  std::atomic<int> closed_ = 0;
};

bool all_are(const std::vector<Gate::State>& states, Gate::State state) {
  return std::ranges::count(states, state) == std::ssize(states);
}

/// The test says what each round gives, and when.
struct ScriptedMembers final : Allgather {
  void start(u64 own) override {
    sent.push_back(own);
    answer.reset();
  }
  std::optional<std::vector<u64>> test() override { return answer; }

  std::vector<u64> sent;
  std::optional<std::vector<u64>> answer;
};

TEST_SUITE("gate") {
  TEST_CASE("a clean case costs one vote for each call and one for leaving") {
    for (const int size : {1, 2, 9, 10, 75}) {
      FakeJob job;
      CHECK(all_are(job.run(size,
                            [](Gate& gate, int) {
                              if (gate.pass(7)) gate.leave(1, 5);
                            }),
                    Gate::State::closed));
      CHECK(job.messages == 4 * (size - 1));
    }
  }

  TEST_CASE("a rank that leaves early meets its peers at their next call") {
    for (const int leaver : {0, 3, 10}) {
      std::atomic<int> told = 0;
      CHECK(all_are(FakeJob{}.run(11,
                                  [&](Gate& gate, int rank) {
                                    if (rank == leaver) gate.raise(Gate::left_early);
                                    if (rank == leaver || gate.pass(7)) gate.leave(1, 0);
                                    told +=
                                        !gate.result().same_signature() && gate.has(Gate::left_early) ? 1 : 0;
                                  }),
                    Gate::State::reporting));
      CHECK(told == 11);
    }
  }

  TEST_CASE("whatever one rank did otherwise makes all report") {
    const std::vector<std::function<void(Gate&)>> deeds{
        [](Gate& gate) { gate.extend_path(3); }, [](Gate& gate) { gate.add_to_balance(3); },
        [](Gate& gate) { gate.raise(Gate::has_news); }, [](Gate& gate) { gate.raise(Gate::saw_paths); },
        [](Gate& gate) { gate.raise(Gate::broke_communicator); }};
    for (const auto& deed : deeds) {
      CHECK(all_are(FakeJob{}.run(10,
                                  [&](Gate& gate, int rank) {
                                    if (rank == 9) deed(gate);
                                    gate.leave(1, 0);
                                  }),
                    Gate::State::reporting));
    }
    CHECK(all_are(FakeJob{}.run(3, [](Gate& gate, int rank) { gate.leave(1, rank == 2 ? 8 : 9); }),
                  Gate::State::reporting));
    CHECK(all_are(FakeJob{}.run(3, [](Gate& gate, int) { gate.leave(1, 0); }, true), Gate::State::reporting));
  }

  TEST_CASE("a message with its partner is clean") {
    CHECK(all_are(FakeJob{}.run(3,
                                [](Gate& gate, int rank) {
                                  if (rank > 0) gate.add_to_balance(42);
                                  gate.leave(1, 0);
                                }),
                  Gate::State::closed));
  }

  TEST_CASE("no vote follows the last") {
    FakeJob{}.run(1, [](Gate& gate, int) {
      CHECK_THROWS(gate.close());
      gate.leave(1, 0);
      CHECK_THROWS(static_cast<void>(gate.pass(1)));
    });
  }

  TEST_CASE("members pass only when all have confirmed, and cannot give up in between") {
    for (const u64 other : {0U, 1U}) {
      ScriptedMembers members;
      MemberGate gate{members, 7};
      CHECK_FALSE(gate.advance(false));
      members.answer = {7, 7};
      CHECK_FALSE(gate.advance(true));
      CHECK_FALSE(gate.advance(true));
      members.answer = {1, other};
      CHECK(gate.advance(true));
      CHECK((gate.state() == (other == 1 ? MemberGate::State::passed : MemberGate::State::released)));
      CHECK((members.sent == std::vector<u64>{7, 1}));
    }
  }

  TEST_CASE("a member that gives up tells those that come later") {
    ScriptedMembers members;
    MemberGate gate{members, 7};
    CHECK(gate.advance(true));
    CHECK((gate.state() == MemberGate::State::released));
    CHECK((members.sent == std::vector<u64>{7, 0}));
  }

  TEST_CASE("only a majority outvotes a member") {
    const auto is_outvoted = [](const std::vector<u64>& all) {
      ScriptedMembers members;
      MemberGate gate{members, 7};
      members.answer = all;
      CHECK(gate.advance(false));
      CHECK((gate.state() >= MemberGate::State::outvoted));
      return gate.state() == MemberGate::State::outvoted;
    };
    CHECK(is_outvoted({7, 8, 8}));
    CHECK_FALSE(is_outvoted({7, 7, 8}));
    CHECK_FALSE(is_outvoted({7, 8}));
    CHECK_FALSE(is_outvoted({7, 8, 9}));
  }
}

}  // namespace
}  // namespace dtest::testing
