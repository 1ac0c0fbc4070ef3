// Rank 0's work when 4,096 simulated ranks fail at once, through the real coordinator, judges and reporters.
// Each scene runs in a process of its own, under a soft limit of 1,024 open files.
//
// scale          prints the time and memory of each scene
// scale --check  prints nothing but what is wrong. Both check the verdicts, the folding and the sizes.
#include <execinfo.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "control/abridge.hpp"
#include "control/output.hpp"
#include "control/stack.hpp"
#include "control/verdict.hpp"
#include "control/watchdog.hpp"
#include "core/errors.hpp"
#include "core/poll.hpp"
#include "core/text.hpp"
#include "crowd.hpp"
#include "figure.hpp"
#include "oracle/explain.hpp"
#include "oracle/host.hpp"
#include "oracle/oracle.hpp"
#include "report/files.hpp"
#include "report/run_log.hpp"

namespace dtest::speed {
namespace {

namespace fs = std::filesystem;
using Type = Message::Type;
using Ranks = std::vector<int>;
using StateOf = std::function<RankState(int rank)>;

constexpr int ranks = 4096;
constexpr int odd_rank = 1234;
constexpr rlim_t open_files = 1024;
constexpr Stage stage{1, 1, ranks};

constexpr double most_seconds = 5;
constexpr double most_mebibytes = 256;

void require(bool holds, const std::string& what) {
  if (!holds) throw Error("expected " + what);
}

Ranks every(int step) {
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

  Watchdog::Scribe scribe() {
    return {[this](const Failure& failure) { log.note(failure, true); },
            [this](const Conclusion& conclusion) {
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
    const Watchdog::Scribe writer = scribe();
    Coordinator coordinator{
        ranks,
        {[&](int, const Message& message) {
           require(!encode(message).empty(), "a message");
           if (message.type == Type::ask) asked = message.asked;
         },
         writer.note, [&](const Conclusion& conclusion) { code = writer.conclude(conclusion); }, symbolize}};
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

/// As much as a rank keeps: 20 lines and 2 KiB.
std::string printed_by(int rank) {
  std::string text = "printed:";
  for (int line = 0; line < 20; ++line)
    text += fmt::format("\n  rank {:4} step {:2} {:.<80}", rank, line, "");
  return text;
}

RankState ended(int rank) {
  return {.rank = rank,
          .serial = stage.serial,
          .activity = Activity::gate,
          .ending = Ending::finished,
          .calls = {8, "all_reduce(float32, sum, 4097) at ring_test.cpp:12"},
          .quiet_seconds = 9};
}

/// A real stack of this program, with a route of its own for each `route` below 4,096.
std::vector<Frame> stack_for(int route) {
  static const std::vector<Frame> real = [] {
    std::array<void*, 48> addresses{};
    const auto depth = static_cast<std::size_t>(backtrace(addresses.data(), addresses.size()));
    return portable_frames(std::span{addresses}.first(depth));
  }();
  std::vector<Frame> frames(48);
  for (std::size_t i = 0; i < frames.size(); ++i) frames[i] = real[i % real.size()];
  frames.back().offset += static_cast<u64>(route);
  return frames;
}

/// The oracle's own finding on a rank whose all-reduce lacks one contribution.
Finding missing_contribution() {
  constexpr u64 count = 4097;
  std::vector<u32> input(count + 128), output(count + 128);
  const oracle::Job job{oracle::make_recipe(Dtype::int32, Op::sum, Pattern::exact, ranks, 1),
                        0,
                        count,
                        {reinterpret_cast<std::byte*>(&input[64])},
                        {reinterpret_cast<std::byte*>(&output[64])}};
  oracle::fill_on_host(job);
  for (u64 i = 0; i < count; ++i)
    output[64 + i] = static_cast<u32>(expected_at(job.recipe, i).bits - input_at(job.recipe, odd_rank, i));
  return explain({job, verify_on_host(job),
                  [](void* to, const void* from, std::size_t bytes) { memcpy(to, from, bytes); }},
                 oracle::output);
}

void wrong_data(Root& root) {
  Finding finding;
  root.timed([&] { finding = missing_contribution(); });
  const auto& failures = root.finish([&](int rank) {
    RankState state = ended(rank);
    for (u64 trial = 1; trial <= 4; ++trial) {
      state.findings.push_back(finding);
      state.findings.back().clue.trial = trial;
      state.findings.back().text += fmt::format(" on rank {}", rank);
    }
    return state;
  });
  require(failures.size() == 1 && failures[0].site == "missing contribution", "one missing contribution");
  require(failures[0].culprits == Ranks{odd_rank} && failures[0].seen_by == every(1),
          "one culprit, seen by all");
}

/// The second site fails on every other rank, which no range of ranks can shorten.
void assertions(Root& root) {
  const auto& failures = root.finish([](int rank) {
    RankState state = ended(rank);
    state.findings.push_back({Kind::assertion, "ring_test.cpp:20", fmt::format("CHECK( {} == -1 )", rank)});
    if (rank % 2 == 0) state.findings.push_back({Kind::assertion, "ring_test.cpp:21", "CHECK( 0 == 1 )"});
    return state;
  });
  require(failures.size() == 2 && failures[0].culprits.empty() && failures[0].seen_by == every(1),
          "two failures, the first of all ranks");
  require(failures[1].culprits == every(2), "the even ranks as culprits");
}

void long_output(Root& root) {
  const auto& failures = root.finish([](int rank) {
    RankState state = ended(rank);
    state.findings.push_back({Kind::assertion, "ring_test.cpp:20", "CHECK( 0 == 1 )"});
    if (rank == odd_rank) state.findings.push_back({Kind::exception, "exception", "out of range"});
    state.output = printed_by(rank);
    return state;
  });
  require(failures.size() == 2 && failures[1].message.find("rank 1234 step 19") != std::string::npos &&
              failures[1].message.find("rank 1234 step  0") != std::string::npos,
          "the culprit's whole output");
}

/// All that a rank's recorder can hold: 32 findings and 32 notes of 16 KiB.
void most_text(Root& root) {
  const auto& failures = root.finish([](int rank) {
    RankState state = ended(rank);
    std::string text = fmt::format("rank {} has ", rank);
    text.resize(16384, 'x');
    for (int line = 0; line < 32; ++line) {
      state.findings.push_back({Kind::assertion, fmt::format("ring_test.cpp:{}", line), text});
      state.notes.push_back(std::to_string(line) + text);
    }
    state.output = printed_by(rank);
    return state;
  });
  require(failures.size() == 32, "a failure for each site");
  for (const Failure& failure : failures)
    require(failure.seen_by == every(1) && failure.culprits.empty(), "every site on every rank");
  require(failures[0].message.find("more bytes)") != std::string::npos, "a remark on the cut");
}

void crashes(Root& root) {
  const auto fault_of = [](int rank) {
    std::string text = fmt::format("terminate called after an exception at {:#x}: ", 4096 * rank);
    text.resize(16384, 'x');
    return Fault{Fault::Cause::crash, text, stack_for(rank)};
  };
  const auto state_of = [](int rank) {
    RankState state = ended(rank);
    state.output = printed_by(rank);
    return state;
  };
  const auto& failures = root.cut_short(fault_of, state_of, 30);
  require(failures.size() == 1 && failures[0].kind == Kind::crash && failures[0].seen_by == every(1) &&
              failures[0].culprits.empty(),
          "one crash of all ranks");
}

RankState hung(int rank) {
  RankState state = ended(rank);
  state.ending = Ending::running;
  state.activity = rank == odd_rank ? Activity::test : Activity::library;
  state.stack = stack_for(rank % 64);
  state.output = printed_by(rank);
  return state;
}

/// The answers take longer than the coordinator would wait for a rank that is silent.
void hang(Root& root) {
  const auto& failures = root.cut_short({}, hung, 300);
  require(failures.size() == 1 && failures[0].kind == Kind::hang && failures[0].culprits == Ranks{odd_rank},
          "a hang, and only the rank in its own code as its culprit");
  require(failures[0].message.find("stack of rank 1234") != std::string::npos, "the culprit's stack");
}

/// The watchdog ends this process. Who answers in time depends on the machine's load, and is not checked.
void hang_over_sockets(Root& root) {
  const Crowd crowd{ranks, hung};
  Recorder recorder;
  Watchdog watchdog{recorder, [](const Failure&) {}};
  Watchdog::Scribe scribe = root.scribe();
  scribe.conclude = [&, write_reports = scribe.conclude](const Conclusion& conclusion) {
    const int code = write_reports(conclusion);
    const Failure& failure = conclusion.failures.at(0);
    if (failure.seen_by.size() < ranks)
      fmt::print(stderr, "scale: only {} ranks answered in time\n", failure.seen_by.size());
    root.count_this_thread();
    return code == exit_code::cut_short && failure.kind == Kind::hang ? 0 : 1;
  };
  const Invitation invitation = watchdog.preside(ranks, choose_addresses("", true), scribe);
  const int joined = crowd.invite(invitation);
  require(joined == ranks - 1, fmt::format("all ranks to join, and {} did", joined));
  watchdog.describe(root.infos);
  recorder.begin(stage, Activity::gate);
  sleep_forever();
}

void hard_limit(Root& root) {
  const rlimit limit{open_files, open_files};
  require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "a lower hard limit");
  Recorder recorder;
  Watchdog watchdog{recorder, [](const Failure&) {}};
  try {
    root.timed([&] { watchdog.preside(ranks, choose_addresses("", true), root.scribe()); });
  } catch (const UsageError& error) {
    require(std::string_view{error.what()}.find("hard limit is 1024") != std::string::npos,
            "the limit's value");
    // Without the side channel, the same job can report.
    watchdog.preside(ranks, choose_addresses("off", true), root.scribe());
    return assertions(root);
  }
  require(false, "a refusal");
}

struct Scene {
  const char* name;
  void (*play)(Root&);
};

void check_output(const fs::path& folder) {
  std::size_t lines = 0;
  std::size_t bytes = 0;
  const std::string console = read_file(folder / "console");
  for (const std::string_view line : split(console, '\n')) {
    if (line.starts_with("::error")) continue;
    ++lines;
    bytes += line.size();
    require(line.size() <= 2500, fmt::format("no line of {} bytes: {}...", line.size(), line.substr(0, 80)));
  }
  require(console.find("FAILED  scale/fails") != std::string::npos, "the failure on the console");
  require(lines <= 300 && bytes <= 65536,
          fmt::format("a folded console, not {} lines of {} bytes", lines, bytes));
  // Each rank takes 160 bytes in the JSON files, and 5 more for each failure that it has seen.
  for (const auto& [name, most] : {std::pair{"results.json", 2U << 20},
                                   {"journal.jsonl", 2U << 20},
                                   {"junit.xml", 256U << 10},
                                   {"summary.md", 64U << 10},
                                   {"console", 256U << 10}}) {
    const auto size = fs::file_size(folder / name);
    require(size > 0 && size <= most, fmt::format("at most {} bytes in {}, not {}", most, name, size));
  }
}

[[noreturn]] void play_in_child(const Scene& scene, const fs::path& folder, double& seconds) {
  try {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::min(open_files, limit.rlim_max);
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "a lower soft limit");
    require(dup2(creat((folder / "console").c_str(), 0600), STDOUT_FILENO) >= 0, "a file for the console");
    setenv("GITHUB_WORKSPACE", folder.c_str(), 1);
    setenv("GITHUB_STEP_SUMMARY", (folder / "summary.md").c_str(), 1);
    Root root{folder, seconds};
    scene.play(root);
    _exit(0);
  } catch (const std::exception& error) {
    fmt::print(stderr, "scale: {}: {}\n", scene.name, error.what());
    _exit(1);
  }
}

/// Keeps the folder of a scene that fails.
bool run(const Scene& scene, bool print) {
  std::string folder = fs::temp_directory_path() / "dtest-scale-XXXXXX";
  void* shared = mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  try {
    require(mkdtemp(folder.data()) != nullptr && shared != MAP_FAILED, "a folder and shared memory");
    double& seconds = *static_cast<double*>(shared);
    const pid_t child = fork();
    if (child == 0) play_in_child(scene, folder, seconds);
    int status = 0;
    rusage usage{};
    require(child > 0 && wait4(child, &status, 0, &usage) == child && status == 0, "the scene to pass");
    const double mebibytes = static_cast<double>(usage.ru_maxrss) / 1024;
    if (print) {
      print_figure(fmt::format("4096 ranks, {} (s on rank 0, against the limit)", scene.name), seconds,
                   most_seconds, "<=1");
      print_figure(fmt::format("4096 ranks, {} (MiB on rank 0, against the limit)", scene.name), mebibytes,
                   most_mebibytes, "<=1");
    }
    require(print || mebibytes <= most_mebibytes, fmt::format("at most 256 MiB, not {:.0f}", mebibytes));
    check_output(folder);
    fs::remove_all(folder);
    return true;
  } catch (const std::exception& error) {
    fmt::print(stderr, "scale: {}: {}; see {}\n", scene.name, error.what(), folder);
    return false;
  }
}

}  // namespace
}  // namespace dtest::speed

int main(int argc, char** argv) try {
  using namespace dtest::speed;
  const bool check = argc == 2 && std::string_view{argv[1]} == "--check";
  if (argc > 1 && !check) throw dtest::Error("usage: scale [--check]");
  std::vector<Scene> scenes{{"wrong data", wrong_data},
                            {"assertions", assertions},
                            {"long output", long_output},
                            {"the most text", most_text},
                            {"crashes", crashes},
                            {"a hang", hang},
                            {"a hard limit of 1024 files", hard_limit}};
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max >= ranks + 256) {
    scenes.push_back({"a hang, over sockets", hang_over_sockets});
  } else {
    std::fputs("scale: the scene with sockets is left out, as the hard limit on open files is too low\n",
               stderr);
  }
  bool passed = true;
  for (const Scene& scene : scenes) passed &= run(scene, !check);
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "scale: %s\n", error.what());
  return 2;
}
