#include "scenes.hpp"

#include <execinfo.h>

#include <array>

#include "crowd.hpp"
#include "oracle/diagnosis/explain.hpp"
#include "oracle/host.hpp"
#include "oracle/oracle.hpp"
#include "util/poll.hpp"

namespace dtest::speed {
namespace {

constexpr int odd_rank = 1234;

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
  require(failures[0].suspects == Ranks{odd_rank} && failures[0].seen_by == every(1),
          "one suspect, seen by all");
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
  Watchdog::ReportSink report_sink = root.report_sink();
  report_sink.conclude = [&, write_reports = report_sink.conclude](const PostMortem& conclusion) {
    const int code = write_reports(conclusion);
    const Failure& failure = conclusion.failures.at(0);
    if (failure.seen_by.size() < ranks)
      fmt::print(stderr, "scale: only {} ranks answered in time\n", failure.seen_by.size());
    root.count_this_thread();
    return code == exit_code::cut_short && failure.kind == Kind::hang ? 0 : 1;
  };
  const Endpoint endpoint = watchdog.start_coordinator(ranks, choose_addresses("", true), report_sink);
  const int joined = crowd.invite(endpoint);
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
    root.timed([&] { watchdog.start_coordinator(ranks, choose_addresses("", true), root.report_sink()); });
  } catch (const UsageError& error) {
    require(std::string_view{error.what()}.find("hard limit is 1024") != std::string::npos,
            "the limit's value");
    // Without the side channel, the same job can report.
    watchdog.start_coordinator(ranks, choose_addresses("off", true), root.report_sink());
    return assertions(root);
  }
  require(false, "a refusal");
}

}  // namespace

std::vector<Scene> all_scenes() {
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
  return scenes;
}

}  // namespace dtest::speed
