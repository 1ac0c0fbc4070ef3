#include "watchdog/watchdog.hpp"

#include "watchdog/channel.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <optional>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>

#include "blame/abridge.hpp"
#include "os/capture.hpp"
#include "os/open_files.hpp"
#include "os/stack.hpp"
#include "util/errors.hpp"
#include "util/poll.hpp"
#include "util/text.hpp"
#include "watchdog/examination.hpp"
#include "watchdog/strays.hpp"
#include "watchdog/traps.hpp"

namespace dtest {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Type = Message::Type;

/// How long past a deadline a rank waits for rank 0 to deal with it.
constexpr double grace_seconds = 2.5;
/// How long past the timeout rank 0 may take to write the reports of a large run.
constexpr double report_seconds = 60;

/// Around stdio, whose lock the main thread may hold.
void say(const std::string& text) {
  capture::stop();
  const std::string line = "dtest: " + text + "\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
}

/// Keeps what the test printed, unless the stream is in use.
[[noreturn]] void leave(int code) {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  traps::exit_now(code);
}

}  // namespace

/// All but the constructor, the destructor and `run` is for the watchdog's thread.
class Watchdog::Impl {
 public:
  Impl(Recorder& watched, std::function<void(const Failure&)> on_giving_up)
      : recorder(watched), on_giving_up_(std::move(on_giving_up)) {
    schedule_tick();
    thread_ = std::thread{[this] { io.run(); }};
  }

  ~Impl() {
    io.stop();
    thread_.join();
  }

  /// Runs `task` on the watchdog's thread, and waits for it.
  template <class Task>
  auto run(Task task) {
    std::packaged_task<decltype(task())()> packaged{std::move(task)};
    auto result = packaged.get_future();
    asio::post(io, [posted = std::move(packaged)]() mutable { posted(); });
    return result.get();
  }

  void read_traps() {
    asio::async_read(traps_pipe, asio::buffer(&trap_, sizeof trap_), [this](auto error, std::size_t) {
      if (error) return;
      report(traps::to_fault(trap_));
      read_traps();
    });
  }

  void report(Fault fault) {
    if (coordinator || uplink) return tell({.type = Type::fault, .fault = std::move(fault)});
    if (fault.cause != Fault::Cause::terminated) {
      const bool of_setup = fault.cause != Fault::Cause::crash && recorder.stage().serial == Stage::start_up;
      give_up(of_setup ? Kind::exception : Kind::crash, fault.text);
    }
    // The launcher is ending the job, for a reason that rank 0 gives. It may still be writing.
    std::this_thread::sleep_for(1s);
    leave(exit_code::cut_short);
  }

  /// To the coordinator.
  void tell(Message message) {
    if (uplink) uplink->send(message);
    if (!coordinator || closing_) return;
    const bool was_calm = !coordinator->is_investigating();
    coordinator->receive(0, std::move(message));
    after_news(was_calm);
  }

  void forward_strays() {
    if (!coordinator && !uplink) return;
    std::vector<Finding> findings = strays::take_unclaimed(recorder.stage().serial);
    if (!findings.empty()) tell({.type = Type::strays, .state = {.findings = std::move(findings)}});
  }

  void start_coordinator(int size, ReportSink report_sink) {
    links_.resize(static_cast<std::size_t>(size));
    const auto send = [this](int to, const Message& message) {
      if (to != 0) return links_[static_cast<std::size_t>(to)]->send(message);
      asio::post(io, [this, message] { obey(message); });
    };
    const auto conclude = [this,
                           write_reports = std::move(report_sink.conclude)](const PostMortem& conclusion) {
      const int code = write_reports(conclusion);
      if (conclusion.stage.serial == Stage::start_up && !conclusion.interrupted) say(see_doctor);
      std::this_thread::sleep_for(50ms);  // Open MPI 5 drops output that it has not yet forwarded.
      coordinator->broadcast({.type = Type::abort, .number = static_cast<std::uint64_t>(code)});
      leave(code);
    };
    coordinator.emplace(size, Coordinator::Hooks{send, std::move(report_sink.note), conclude, symbolize});
  }

  void admit(int from, const std::shared_ptr<Link>& link) {
    links_[static_cast<std::size_t>(from)] = link;
    coordinator->joined(from);
    link->receive_all([this, from](std::optional<Message> message) {
      if (closing_) return;
      const bool was_calm = !coordinator->is_investigating();
      message ? coordinator->receive(from, std::move(*message)) : coordinator->closed(from);
      after_news(was_calm);
    });
  }

  /// If rank 0's whole host is lost, its neighbours are too. So a rank on another host is to speak for it,
  /// and a second welcome tells that rank and rank 1 so.
  void appoint_speaker(const std::vector<RankInfo>& ranks) {
    const auto speaker = std::ranges::find_if(ranks, [&](const RankInfo& each) {
      return each.host != ranks.front().host && links_.at(static_cast<std::size_t>(each.rank));
    });
    if (speaker == ranks.end()) return;
    for (const int to : {1, speaker->rank}) {
      if (const auto& link = links_.at(static_cast<std::size_t>(to))) {
        link->send({.type = Type::welcome,
                    .number = static_cast<std::uint64_t>(speaker->rank),
                    .token = ranks.front().host});
      }
    }
  }

  void follow(asio::ip::tcp::socket socket) {
    uplink = std::make_shared<Link>(std::move(socket));
    beat_limit_ = recorder.stage().limit;
    uplink->receive_all([this](const std::optional<Message>& message) {
      if (message) return obey(*message);
      if (closing_) return;
      std::this_thread::sleep_for(200ms);  // If the launcher is killing all ranks, rank 0 is not to blame.
      on_root_lost({Kind::lost,
                    "process lost",
                    {0},
                    {rank},
                    rank_zero_ + " vanished without a word: SIGKILL or the loss of its host"});
    });
  }

  asio::io_context io;
  asio::posix::stream_descriptor traps_pipe{io};
  Recorder& recorder;
  int rank = 0;
  std::optional<Coordinator> coordinator;
  std::optional<Listener> listener;
  std::shared_ptr<Link> uplink;
  std::function<bool()> device_is_behind;
  std::function<void(const Failure&)> on_rank_zero_lost;
  std::promise<int> released;  ///< On rank 0 when all are done; elsewhere, with the exit code.

 private:
  void schedule_tick() {
    timer_.expires_after(coordinator && coordinator->is_investigating() ? 10ms : 100ms);
    timer_.async_wait([this](auto error) {
      if (error) return;
      const auto now = Clock::now();
      tick(std::chrono::duration<double>(now - std::exchange(last_tick_, now)).count());
      schedule_tick();
    });
  }

  void after_news(bool was_calm) {
    if (was_calm && coordinator->is_investigating()) {
      last_tick_ = Clock::now();
      schedule_tick();
    } else if (coordinator->all_done()) {
      closing_ = true;
      released.set_value(0);
    }
  }

  void tick(double seconds) {
    forward_strays();
    const Stage stage = recorder.stage();
    if (coordinator && closing_ && stage.limit > 0 &&
        clock_.advance(stage, seconds) > stage.limit + report_seconds) {
      give_up(Kind::hang, "the reports could not be written in time");
    }
    if (coordinator) return coordinator->tick(seconds, stage);
    if (uplink) {
      silence_ += StageClock::credit(seconds);
      // The last beat may be from an earlier stage, and a rank that sits out is at a later one.
      const double limit = std::min(beat_limit_, stage.limit);
      if (closing_ || limit <= 0 || silence_ < limit + grace_seconds) return;
      const std::string text = fmt::format(
          "{} has not answered for {:.0f} s: it is stopped, frozen or cut off", rank_zero_, silence_);
      tell({.type = Type::fault, .fault = {Fault::Cause::deserted, text}});
      on_root_lost({Kind::hang, "deadline", {0}, {rank}, text});
    }
    if (clock_.advance(stage, seconds) > stage.limit + grace_seconds && stage.limit > 0) {
      give_up(Kind::hang, fmt::format("not finished after {} s", stage.limit));
    }
  }

  void obey(const Message& message) {
    silence_ = 0;
    switch (message.type) {
      case Type::welcome:
        speaker_ = static_cast<int>(message.number);
        rank_zero_ = fmt::format("rank 0 ({})", printable_line(message.token));
        break;
      case Type::beat: beat_limit_ = message.seconds; break;
      case Type::cancel: recorder.cancel(message.number); break;
      case Type::ask:
        forward_strays();
        tell({.type = Type::state,
              .state = abridged(examine(recorder, message.number == 1, device_is_behind), message.asked)});
        break;
      case Type::abort: leave(static_cast<int>(message.number));
      case Type::farewell:
        if (!std::exchange(closing_, true)) released.set_value(static_cast<int>(message.number));
        break;
      default: break;
    }
  }

  /// Rank 0 cannot report. One rank speaks for all, and the others give it time to. Rank 1 leaves word
  /// in any case, as it is the likeliest to share the results folder.
  [[noreturn]] void on_root_lost(const Failure& failure) const {
    const bool speaks = rank == speaker_;
    if (speaks && rank != 1) std::this_thread::sleep_for(100ms);  // Both write one file.
    if ((speaks || rank == 1) && on_rank_zero_lost) on_rank_zero_lost(failure);
    if (speaks)
      say(failure.message + ". `dtest report DIR` finishes the reports of a run with --results DIR.");
    std::this_thread::sleep_for(speaks ? 50ms : 600ms);
    leave(exit_code::cut_short);
  }

  /// Without a coordinator, a rank can speak only for itself.
  [[noreturn]] void give_up(Kind kind, const std::string& why) const {
    const RankState state = recorder.halt();
    const std::string text =
        fmt::format("rank {}: {}{}{}", state.rank, why,
                    state.calls.empty() ? "" : "; last calls: ", fmt::join(state.calls, "; "));
    const bool advises = state.rank == 0 && state.serial == Stage::start_up;
    say(advises ? fmt::format("{}\n  {}", text, see_doctor) : text);
    const char* site = kind == Kind::hang ? "deadline" : kind == Kind::crash ? "crash" : "library error";
    if (!coordinator) on_giving_up_({kind, site, {}, {state.rank}, text});
    // The first rank to leave ends the job, and rank 0 may be writing down the same fault.
    if (state.rank != 0 && state.serial == Stage::start_up) std::this_thread::sleep_for(1s);
    leave(kind == Kind::exception ? exit_code::usage : exit_code::cut_short);
  }

  std::function<void(const Failure&)> on_giving_up_;
  asio::steady_timer timer_{io};
  Clock::time_point last_tick_ = Clock::now();
  StageClock clock_;
  std::vector<std::shared_ptr<Link>> links_;
  traps::Report trap_;
  double silence_ = 0;
  double beat_limit_ = 0;
  int speaker_ = 1;
  std::string rank_zero_ = "rank 0";
  bool closing_ = false;
  std::thread thread_;
};

Watchdog::Watchdog(Recorder& recorder, std::function<void(const Failure&)> on_giving_up)
    : impl_(std::make_unique<Impl>(recorder, std::move(on_giving_up))) {}

Watchdog::~Watchdog() { traps::disarm(); }

void Watchdog::arm() {
  impl_->run([this, pipe = traps::arm(impl_->recorder.halt_switch())] {
    impl_->traps_pipe.assign(pipe);
    impl_->read_traps();
  });
}

Endpoint Watchdog::start_coordinator(int size, const Addresses& addresses, ReportSink report_sink) {
  if (!addresses.dial.empty()) allow_sockets(static_cast<std::size_t>(size), Listener::most_pending);
  return impl_->run([&]() -> Endpoint {
    impl_->start_coordinator(size, std::move(report_sink));
    if (size == 1 || addresses.dial.empty()) return {};
    try {
      const auto admit = [this](int rank, const std::shared_ptr<Link>& link) { impl_->admit(rank, link); };
      return impl_->listener.emplace(impl_->io, addresses, size, admit).endpoint();
    } catch (const boost::system::system_error&) {
      return {};
    }
  });
}

bool Watchdog::join(const Endpoint& endpoint, int rank,
                    std::function<void(const Failure&)> on_rank_zero_lost) {
  if (endpoint.addresses.empty()) return false;
  auto socket = dial(impl_->io, endpoint, rank, 5s);
  if (!socket) return false;
  impl_->run([&] {
    impl_->rank = rank;
    impl_->on_rank_zero_lost = std::move(on_rank_zero_lost);
    impl_->follow(std::move(*socket));
  });
  return true;
}

void Watchdog::stop_listening() {
  impl_->run([this] {
    if (impl_->listener) impl_->listener->close();
  });
}

void Watchdog::describe(std::vector<RankInfo> ranks) {
  impl_->run([&] {
    impl_->appoint_speaker(ranks);
    impl_->coordinator->describe(std::move(ranks));
  });
}

void Watchdog::watch_device(std::function<bool()> is_behind) {
  impl_->run([&] { impl_->device_is_behind = std::move(is_behind); });
}

void Watchdog::cancel_peers(std::uint64_t serial) {
  impl_->run([&] { impl_->tell({.type = Type::cancel, .number = serial}); });
}

void Watchdog::fail(Fault::Cause cause, const std::string& text) {
  impl_->run([&] { impl_->report({cause, printable(text)}); });
  sleep_forever();
}

int Watchdog::finish(const std::function<int(const std::vector<Failure>&)>& report) {
  auto released = impl_->released.get_future();
  const auto [coordinates, linked] = impl_->run([this] {
    impl_->forward_strays();
    impl_->tell({.type = Type::done});
    return std::pair{impl_->coordinator.has_value(), impl_->uplink != nullptr};
  });
  if (!coordinates && linked) return released.get();
  if (!coordinates) {
    const std::vector<Finding> unsent = strays::take_unclaimed(Stage::shutdown);
    for (const Finding& finding : unsent)
      say(fmt::format("rank {}: {}", impl_->recorder.state().rank, finding.text));
    return unsent.empty() ? exit_code::passed : exit_code::failed;
  }
  released.wait();
  const int code = report(impl_->run([this] { return impl_->coordinator->strays(); }));
  impl_->run([&] {
    impl_->coordinator->broadcast({.type = Type::farewell, .number = static_cast<std::uint64_t>(code)});
  });
  return code;
}

}  // namespace dtest
