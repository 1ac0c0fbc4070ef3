// Rank 0 of a job of simulated ranks, with the real coordinator, judges and reporters.
#pragma once

#include <sys/resource.h>

#include <utility>

#include "blame/abridge.hpp"
#include "blame/case.hpp"
#include "blame/output.hpp"
#include "figure.hpp"
#include "os/stack.hpp"
#include "report/run_log.hpp"
#include "util/errors.hpp"
#include "watchdog/watchdog.hpp"

namespace dtest::speed {

namespace fs = std::filesystem;
using Type = Message::Type;
using Ranks = std::vector<int>;
using StateOf = std::function<RankState(int rank)>;

inline constexpr int ranks = 4096;
inline constexpr rlim_t open_files = 1024;
inline constexpr Stage stage{1, 1, ranks};

inline void require(bool holds, const std::string& what) {
  if (!holds) throw Error("expected " + what);
}

inline Ranks every(int step) {
  Ranks chosen;
  for (int rank = 0; rank < ranks; rank += step) chosen.push_back(rank);
  return chosen;
}

/// Rank 0 of a job with one case.
class Root {
 public:
  Root(const fs::path& folder, double& seconds) : seconds_(seconds), folder_(folder) {
    for (int rank = 0; rank < ranks; ++rank) {
      infos.push_back({rank, fmt::format("node{:04}", rank / 8), "simulated GPU", rank % 8,
                       fmt::format("GPU-{:032x}", rank), fmt::format("0000:{:02x}:00.0", rank % 8)});
    }
    timed([&] {
      log.open({.info = {.backend = "simulated", .level = "standard", .rerun = "dtest", .ranks = infos},
                .tests = {{"scale", "fails"}},
                .cases = {{"scale/fails/ranks=4096"}}});
      log.start(0);
    });
  }

  /// What the simulated ranks do in between is not rank 0's time.
  void timed(const std::function<void()>& work) const {
    const double start = thread_seconds();
    work();
    seconds_ += thread_seconds() - start;
  }

  void count_this_thread() const { seconds_ += thread_seconds(); }

  /// A case that all ranks come back from, step for step as the executor ends it.
  const std::vector<Failure>& finish(const StateOf& state_of) {
    std::vector<std::string> texts;
    for (const int rank : every(1)) texts.push_back(encode(abridged(state_of(rank), ranks)));
    timed([&] {
      std::vector<RankState> states;
      for (const std::string& text : std::exchange(texts, {})) states.push_back(decode_rank_state(text));
      Outcome outcome = judge_case(states, infos);
      attach_output(outcome.failures, states, infos);
      log.finish(0, std::move(outcome));
      require(log.close() == exit_code::failed, "exit code 1");
    });
    return failures();
  }

  Watchdog::ReportSink report_sink() {
    return {[this](const Failure& failure) { log.note(failure, true); },
            [this](const PostMortem& conclusion) {
              return log.cut_short({.status = Status::failed, .failures = conclusion.failures}, "",
                                   Run::State::cut_short);
            }};
  }

  /// A case that ends the run: by a fault on every rank, or without `fault_of` by its deadline. The answers
  /// trickle in over `answer_ticks` hundredths of a second.
  const std::vector<Failure>& cut_short(const std::function<Fault(int)>& fault_of, const StateOf& state_of,
                                        int answer_ticks) {
    std::size_t asked = 0;
    int code = -1;
    const Watchdog::ReportSink writer = report_sink();
    Coordinator coordinator{
        ranks,
        {[&](int, const Message& message) {
           require(!encode(message).empty(), "a message");
           if (message.type == Type::ask) asked = message.asked;
         },
         writer.note, [&](const PostMortem& conclusion) { code = writer.conclude(conclusion); }, symbolize}};
    const auto hear = [&](int rank, const Message& message) {
      timed([&, bytes = encode(message)] { coordinator.receive(rank, decode_message(bytes).value()); });
    };
    coordinator.describe(infos);
    for (int rank = 1; rank < ranks; ++rank) coordinator.joined(rank);
    for (int rank = 0; fault_of && rank < ranks; ++rank)
      hear(rank, {.type = Type::fault, .fault = fault_of(rank)});
    const auto is_open = [&] { return code < 0; };
    for (int rank = 0, ticks = 0; is_open(); ++ticks) {
      require(ticks < 1000, "a conclusion within 10 simulated seconds");
      timed([&] { coordinator.tick(0.01, stage); });
      for (int i = 0; code < 0 && asked > 0 && rank < ranks && i <= ranks / answer_ticks; ++i, ++rank)
        hear(rank, {.type = Type::state, .state = abridged(state_of(rank), asked)});
    }
    require(code == exit_code::cut_short, "exit code 3");
    return failures();
  }

  [[nodiscard]] const std::vector<Failure>& failures() const {
    return log.run().cases.at(0).outcome.failures;
  }

 private:
  double& seconds_;
  fs::path folder_;

 public:
  std::vector<RankInfo> infos;
  RunLog log{{.folder = folder_, .presenter = std::make_shared<Console>(false), .github = true}};
};

}  // namespace dtest::speed
