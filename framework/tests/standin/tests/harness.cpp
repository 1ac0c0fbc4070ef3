#define DOCTEST_CONFIG_IMPLEMENT
#include "tests/harness.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <utility>

namespace {

constexpr unsigned timeout_seconds = 30;

struct Shared {
  std::atomic<int> arrivals;
  ncclUniqueId id;
};

// Set in a child.
Shared* shared = nullptr;
int own_rank = 0;
int world_size = 0;
int barriers_passed = 0;

bool ran_no_case = false;

/// doctest's count of failures would die with the child, so the first one ends it. It also notes an empty
/// run.
struct ExitOnFailure : doctest::ConsoleReporter {
  using ConsoleReporter::ConsoleReporter;

  void log_assert(const doctest::AssertData& assertion) override {
    if (shared == nullptr || !assertion.m_failed) return;
    std::cerr << assertion.m_file << ':' << assertion.m_line << ": " << assertion.m_expr << " with "
              << assertion.m_decomp << '\n';
    std::_Exit(EXIT_FAILURE);
  }

  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& stats) override {
    ran_no_case = stats.numTestCasesPassingFilters == 0;
  }
  void test_case_end(const doctest::CurrentTestCaseStats&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void log_message(const doctest::MessageData&) override {}
};

REGISTER_LISTENER("exit_on_failure", 1, ExitOnFailure);

void set_environment(const Environment& environment) {
  clearenv();
  setenv("NCCL_CONF_FILE", "/dev/null", 1);
  for (const auto& item : environment) {
    const std::size_t equals = item.find('=');
    setenv(item.substr(0, equals).c_str(), item.substr(equals + 1).c_str(), 1);
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): an exception must end the child, not run the parent's tests.
[[noreturn]] void run_child(int output, const Environment& environment,
                            const std::function<void(int)>& body) noexcept {
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  for (const int signal : {SIGSEGV, SIGABRT}) std::signal(signal, SIG_DFL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(timeout_seconds);
  set_environment(environment);
  body(own_rank);
  std::fflush(stdout);
  // The creator of an ID must outlive its use.
  barrier();
  std::_Exit(EXIT_SUCCESS);
}

std::string contents_of(int file) {
  std::string text(static_cast<std::size_t>(lseek(file, 0, SEEK_END)), '\0');
  REQUIRE(pread(file, text.data(), text.size(), 0) == std::ssize(text));
  return text;
}

}  // namespace

// The peers of a rank that fails are killed.
Outcome outcome_on_ranks(int size, const Environment& environment, const std::function<void(int)>& body) {
  void* page = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const int output = memfd_create("output", 0);
  REQUIRE((page != MAP_FAILED && output >= 0));
  std::cout.flush();
  std::vector<pid_t> children;
  for (int rank = 0; rank < size; ++rank) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      shared = static_cast<Shared*>(page);
      own_rank = rank;
      world_size = size;
      run_child(output, environment, body);
    }
    children.push_back(child);
  }
  Outcome outcome{0, {}};
  while (!children.empty()) {
    int status = 0;
    std::erase(children, wait(&status));
    if (status == 0 || outcome.status != 0) continue;
    outcome.status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    for (const pid_t child : children) kill(child, SIGKILL);
  }
  outcome.output = contents_of(output);
  close(output);
  munmap(page, sizeof(Shared));
  return outcome;
}

Outcome outcome_of(const Environment& environment, const std::function<void()>& body) {
  return outcome_on_ranks(1, environment, [&](int) { body(); });
}

void on_ranks(int size, const Environment& environment, const std::function<void(int)>& body) {
  const Outcome outcome = outcome_on_ranks(size, environment, body);
  CHECK_MESSAGE(outcome.status == 0, outcome.output);
}

void in_process(const Environment& environment, const std::function<void()>& body) {
  on_ranks(1, environment, [&](int) { body(); });
}

void check_misuse(const char* text, const std::function<void()>& body) {
  const Outcome outcome = outcome_on_ranks(2, {}, [&](int) { body(); });
  INFO(outcome.output);
  CHECK(outcome.status == -SIGABRT);
  CHECK(outcome.output.find(text) != std::string::npos);
}

NcclLog::NcclLog() : file_(memfd_create("log", 0)) {
  setenv("NCCL_DEBUG_FILE", ("/proc/self/fd/" + std::to_string(file_)).c_str(), 1);
}

std::string NcclLog::take() {
  const std::string text = contents_of(file_);
  return text.substr(static_cast<std::size_t>(std::exchange(taken_, std::ssize(text))));
}

void barrier() {
  ++shared->arrivals;
  ++barriers_passed;
  while (shared->arrivals < barriers_passed * world_size) usleep(100);
}

ncclUniqueId shared_id() {
  barrier();
  if (own_rank == 0) REQUIRE(ncclGetUniqueId(&shared->id) == ncclSuccess);
  barrier();
  return shared->id;
}

cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  return stream;
}

ncclResult_t settle(ncclComm_t comm) {
  ncclResult_t state = ncclInProgress;
  while (state == ncclInProgress) {
    REQUIRE(ncclCommGetAsyncError(comm, &state) == ncclSuccess);
    std::this_thread::yield();
  }
  return state;
}

bool stays_busy(cudaStream_t stream) {
  for (int polls = 0; polls < 50; ++polls) {
    if (cudaStreamQuery(stream) != cudaErrorNotReady) return false;
    usleep(1000);
  }
  return true;
}

ncclResult_t start_joining(ncclComm_t& comm, bool blocking) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = blocking ? 1 : 0;
  return ncclCommInitRankConfig(&comm, world_size, shared_id(), own_rank, &config);
}

ncclComm_t join(bool blocking) {
  REQUIRE(cudaSetDevice(own_rank) == cudaSuccess);
  ncclComm_t comm = nullptr;
  REQUIRE(start_joining(comm, blocking) == (blocking ? ncclSuccess : ncclInProgress));
  REQUIRE(settle(comm) == ncclSuccess);
  return comm;
}

// doctest's own main passes when a filter, such as a suite's old name, matches nothing.
int main(int argc, char** argv) {
  const int code = doctest::Context{argc, argv}.run();
  if (!ran_no_case) return code;
  std::cerr << "no test case ran\n";
  return EXIT_FAILURE;
}
