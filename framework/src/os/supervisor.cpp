#include "os/supervisor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// How long a launcher has to end its job after a signal.
constexpr std::chrono::seconds time_to_stop{10};

sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&signals, signal);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup
  return signals;
}

bool takes_stop_signal(time_t seconds) {
  const sigset_t signals = watched_signals();
  const timespec wait{seconds, 0};
  const int signal = sigtimedwait(&signals, nullptr, &wait);
  return signal > 0 && signal != SIGCHLD;
}

/// Writes errno to `errors` if it cannot.
[[noreturn]] void become(char* const* words, int errors) {
  const sigset_t signals = watched_signals();
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  // A process group of its own must not read the terminal.
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  execvp(words[0], words);
  [[maybe_unused]] const auto written = write(errors, &errno, sizeof errno);
  _exit(127);
}

ChildProcess start_program(Arguments words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  std::array<int, 2> errors{};
  int error = pipe2(errors.data(), O_CLOEXEC) == 0 ? 0 : errno;
  if (error == 0) {
    const auto child = ChildProcess::fork(SIGTERM, true);
    if (!child) become(pointers.data(), errors[1]);
    close(errors[1]);
    const bool has_started = read(errors[0], &error, sizeof error) <= 0;
    close(errors[0]);
    if (has_started) return *child;
  }
  throw UsageError(fmt::format("cannot start the launcher '{}': {}", words.front(), std::strerror(error)));
}

}  // namespace

Supervisor::Supervisor() {
  const sigset_t signals = watched_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

int Supervisor::run(const Arguments& words, const std::function<bool()>& is_overdue) {
  using Clock = std::chrono::steady_clock;
  // On SIGTERM srun kills its tasks at once. With this variable it passes SIGINT on to them.
  const bool is_srun = file_name(words.front()) == "srun";
  if (is_srun) setenv("SLURM_DISABLE_STATUS", "1", 1);
  ChildProcess child = start_program(words);
  auto deadline = Clock::time_point::max();
  while (!child.status()) {
    if (takes_stop_signal(1) && !std::exchange(interrupted_, true)) {
      child.signal(is_srun ? SIGINT : SIGTERM);
      deadline = Clock::now() + time_to_stop;
    }
    if (Clock::now() > deadline || is_overdue()) child.signal(SIGKILL);
  }
  return child.status()->code;
}

ExitStatus Supervisor::run_in_child(const std::function<int()>& work) {
  auto child = ChildProcess::fork(SIGTERM, true);
  if (!child) {
    // Ctrl-C also ends a `tee` that reads the console. Unlike SIG_IGN, a handler is not handed on by exec.
    std::signal(SIGPIPE, [](int) {});
    return {work()};
  }
  while (!child->status()) {
    if (takes_stop_signal(1) && !std::exchange(interrupted_, true)) child->signal(SIGTERM);
  }
  return *child->status();
}

bool Supervisor::was_interrupted() { return interrupted_ = interrupted_ || takes_stop_signal(0); }

}  // namespace dtest
