#include "os/isolated.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>

#include <fmt/format.h>

#include "os/child_process.hpp"
#include "util/poll.hpp"
#include "util/text.hpp"
#include "util/write_all.hpp"

namespace dtest {
namespace {

using Clock = std::chrono::steady_clock;
using How = IsolatedEnd::How;

/// On the pipe, each line starts with a number of seconds and a blank, or else with one of these.
constexpr char returned_mark = '.';
constexpr char thrown_mark = '!';

void write_line(int pipe, const std::string& line) {
  if (!write_all(pipe, line + '\n')) _exit(1);
}

[[noreturn]] void be_child(const std::function<void(const Progress&)>& work, int pipe, bool hidden) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (hidden) {
    constexpr int first_free = STDERR_FILENO + 1;
    pipe = dup2(pipe, first_free);
    const int null = open("/dev/null", O_RDWR);
    for (int standard = 0; standard < first_free; ++standard) dup2(null, standard);
    closefrom(first_free + 1);
  }
  try {
    work([&](const std::string& line, double seconds) {
      write_line(pipe, fmt::format("{} {}", seconds, line));
    });
    write_line(pipe, {returned_mark});
  } catch (const std::exception& error) {
    write_line(pipe, thrown_mark + printable_line(error.what()));
  }
  _exit(0);
}

/// Reads until the child has said its last, or is past its deadline.
IsolatedEnd listen_to(int pipe, int signals) {
  IsolatedEnd ending;
  const auto end = [&](How how, std::string text) {
    return IsolatedEnd{how, ending.last_line, std::move(text)};
  };
  std::string unread;
  double time_limit = 60;
  auto since = Clock::now();
  while (true) {
    std::array<pollfd, 2> watched{{{pipe, POLLIN, 0}, {signals, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), 100);
    if (watched[0].revents == 0) {
      if (signalfd_siginfo taken{}; watched[1].revents != 0 && read(signals, &taken, sizeof taken) > 0)
        return end(How::interrupted, "was told to stop");
      if (std::chrono::duration<double>(Clock::now() - since).count() > time_limit)
        return end(How::hung, fmt::format("did not finish in {:g} s", time_limit));
      continue;
    }
    std::array<char, 4096> bytes{};
    const auto count = read(pipe, bytes.data(), bytes.size());
    if (count <= 0) return end(How::died, "");
    unread.append(bytes.data(), static_cast<std::size_t>(count));
    for (std::size_t stop = 0; (stop = unread.find('\n')) != std::string::npos; unread.erase(0, stop + 1)) {
      if (unread.front() == returned_mark) return ending;
      if (unread.front() == thrown_mark) return end(How::died, "failed: " + unread.substr(1, stop - 1));
      std::size_t blank = 0;
      time_limit = std::stod(unread, &blank);
      ending.last_line = unread.substr(blank + 1, stop - blank - 1);
      since = Clock::now();
    }
  }
}

/// How it ended. One that is stuck in the kernel is left behind.
std::string reap(ChildProcess& child) {
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  poll([&] { return child.status() || Clock::now() > deadline; });
  const ExitStatus status = child.status().value_or(ExitStatus{});
  const char* signal = status.signal != 0 ? sigabbrev_np(status.signal) : nullptr;
  return signal != nullptr ? fmt::format("crashed with SIG{}", signal)
                           : fmt::format("ended the process with exit code {}", status.code);
}

}  // namespace

IsolatedEnd run_isolated(const std::function<void(const Progress&)>& work, bool hidden) {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&stops, signal);
  // They stay blocked, so that the parent can finish its report.
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  auto child = ChildProcess::fork(SIGKILL, false);
  if (!child) {
    sigprocmask(SIG_UNBLOCK, &stops, nullptr);
    close(ends[0]);
    be_child(work, ends[1], hidden);
  }
  close(ends[1]);
  const int signals = signalfd(-1, &stops, SFD_CLOEXEC);
  IsolatedEnd ending = listen_to(ends[0], signals);
  close(ends[0]);
  close(signals);
  if (ending.how == How::hung || ending.how == How::interrupted) child->signal(SIGKILL);
  const std::string fate = reap(*child);
  if (ending.how != How::died || !ending.text.empty()) return ending;
  // A launcher signals the whole process group, and the child may be the first to show it.
  const timespec now{};
  if (sigtimedwait(&stops, nullptr, &now) > 0)
    return {How::interrupted, ending.last_line, "was told to stop"};
  ending.text = fate;
  return ending;
}

}  // namespace dtest
