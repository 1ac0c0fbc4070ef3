#include "commands/subprocess.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace dtest {
namespace {

/// How long a launcher has to end its job after a signal.
constexpr std::chrono::seconds patience{10};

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
  // A group of its own keeps Ctrl-C from reaching it twice. Such a group must not read the terminal.
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  execvp(words[0], words);
  [[maybe_unused]] const auto written = write(errors, &errno, sizeof errno);
  _exit(127);
}

pid_t start(Arguments words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  std::array<int, 2> errors{};
  const pid_t child = pipe2(errors.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child == 0) become(pointers.data(), errors[1]);
  int error = errno;
  if (child > 0) {
    close(errors[1]);
    if (read(errors[0], &error, sizeof error) <= 0) error = 0;
    close(errors[0]);
  }
  if (error != 0)
    throw UsageError(fmt::format("cannot start the launcher '{}': {}", words.front(), std::strerror(error)));
  return child;
}

}  // namespace

Supervisor::Supervisor() {
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would lose the exit code.
  const sigset_t signals = watched_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

int Supervisor::run(const Arguments& words, const std::function<bool()>& is_overdue) {
  using Clock = std::chrono::steady_clock;
  // On SIGTERM srun kills its tasks at once. With this variable it passes SIGINT on to them.
  const bool is_srun = file_name(words.front()) == "srun";
  if (is_srun) setenv("SLURM_DISABLE_STATUS", "1", 1);
  const pid_t child = start(words);
  auto deadline = Clock::time_point::max();
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (takes_stop_signal(1) && !std::exchange(interrupted_, true)) {
      kill(child, is_srun ? SIGINT : SIGTERM);
      deadline = Clock::now() + patience;
    }
    if (Clock::now() > deadline || is_overdue()) kill(child, SIGKILL);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool Supervisor::was_interrupted() { return interrupted_ = interrupted_ || takes_stop_signal(0); }

}  // namespace dtest
