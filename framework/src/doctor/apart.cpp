#include "doctor/apart.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <system_error>

#include <fmt/format.h>

#include "core/poll.hpp"
#include "core/text.hpp"

namespace dtest::doctor {
namespace {

using Clock = std::chrono::steady_clock;
using How = Ending::How;

/// On the pipe, each line starts with a number of seconds and a blank, or else with one of these.
constexpr char returned_mark = '.';
constexpr char thrown_mark = '!';

void write_line(int pipe, std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const auto written = write(pipe, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) _exit(1);
    if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
  }
}

[[noreturn]] void be_child(const std::function<void(const Progress&)>& work, int pipe, bool hidden) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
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
Ending listen_to(int pipe, int signals) {
  Ending ending;
  const auto end = [&](How how, std::string text) { return Ending{how, ending.last_line, std::move(text)}; };
  std::string unread;
  double patience = 60;
  auto since = Clock::now();
  while (true) {
    std::array<pollfd, 2> watched{{{pipe, POLLIN, 0}, {signals, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), 100);
    if (watched[0].revents == 0) {
      if (signalfd_siginfo taken{}; watched[1].revents != 0 && read(signals, &taken, sizeof taken) > 0)
        return end(How::interrupted, "was told to stop");
      if (std::chrono::duration<double>(Clock::now() - since).count() > patience)
        return end(How::hung, fmt::format("did not finish in {:g} s", patience));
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
      patience = std::stod(unread, &blank);
      ending.last_line = unread.substr(blank + 1, stop - blank - 1);
      since = Clock::now();
    }
  }
}

/// How it ended. One that is stuck in the kernel is left behind.
std::string reap(pid_t child) {
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  int status = 0;
  poll([&] { return waitpid(child, &status, WNOHANG) != 0 || Clock::now() > deadline; });
  const char* signal = WIFSIGNALED(status) ? sigabbrev_np(WTERMSIG(status)) : nullptr;
  return signal != nullptr ? fmt::format("crashed with SIG{}", signal)
                           : fmt::format("ended the process with exit code {}", WEXITSTATUS(status));
}

}  // namespace

Ending run_apart(const std::function<void(const Progress&)>& work, bool hidden) {
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would lose the exit code.
  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&stops, signal);
  // They stay blocked, so that the parent can finish its report.
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    sigprocmask(SIG_UNBLOCK, &stops, nullptr);
    close(ends[0]);
    be_child(work, ends[1], hidden);
  }
  close(ends[1]);
  const int signals = signalfd(-1, &stops, SFD_CLOEXEC);
  Ending ending = listen_to(ends[0], signals);
  close(ends[0]);
  close(signals);
  if (ending.how == How::hung || ending.how == How::interrupted) kill(child, SIGKILL);
  const std::string fate = reap(child);
  if (ending.how != How::died || !ending.text.empty()) return ending;
  // A launcher signals the whole process group, and the child may be the first to show it.
  const timespec now{};
  if (sigtimedwait(&stops, nullptr, &now) > 0)
    return {How::interrupted, ending.last_line, "was told to stop"};
  ending.text = fate;
  return ending;
}

}  // namespace dtest::doctor
