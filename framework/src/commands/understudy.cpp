#include "commands/understudy.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/result.hpp"
#include "report/console.hpp"

namespace dtest {

int run_in_understudy(Supervisor& supervisor, const std::function<int()>& work) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw UsageError(fmt::format("cannot start a process: {}", std::strerror(errno)));
  if (child == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) raise(SIGTERM);
    // Ctrl-C also ends a `tee` that reads the console. Unlike SIG_IGN, a handler is not handed on by exec.
    std::signal(SIGPIPE, [](int) {});
    return work();
  }

  int status = 0;
  for (bool told = false; waitpid(child, &status, WNOHANG) == 0;) {
    if (!told && supervisor.was_interrupted()) told = kill(child, SIGTERM) == 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  print_problem(fmt::format("launch was ended by signal {}; --resume goes on", WTERMSIG(status)));
  return exit_code::cut_short;
}

}  // namespace dtest
