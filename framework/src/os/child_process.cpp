#include "os/child_process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "util/errors.hpp"

namespace dtest {

std::optional<ChildProcess> ChildProcess::fork(int death_signal, bool own_group) {
  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would lose the exit code.
  const pid_t parent = getpid();
  const pid_t child = ::fork();
  if (child < 0) throw UsageError(std::string{"cannot start a process: "} + std::strerror(errno));
  if (child > 0) return ChildProcess{child};
  if (own_group) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, death_signal);
  if (getppid() != parent) raise(death_signal);
  return std::nullopt;
}

std::optional<ExitStatus> ChildProcess::status() {
  if (int raw = 0; !status_ && waitpid(id_, &raw, WNOHANG) != 0)
    status_ = WIFEXITED(raw) ? ExitStatus{WEXITSTATUS(raw)} : ExitStatus{128 + WTERMSIG(raw), WTERMSIG(raw)};
  return status_;
}

void ChildProcess::signal(int number) const {
  if (!status_) kill(id_, number);
}

}  // namespace dtest
