#include "watchdog/traps.hpp"

#include <execinfo.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "os/capture.hpp"
#include "os/fenced_memory.hpp"
#include "os/stack.hpp"
#include "util/text.hpp"

namespace dtest::traps {
namespace {

static_assert(sizeof(Report) <= PIPE_BUF);

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
constexpr std::array stop_signals{SIGTERM, SIGINT, SIGHUP};

/// If the watchdog has not ended the process by then, the fault took the watchdog with it.
constexpr int seconds_parked = 10;

// Handlers can reach nothing but globals.
std::atomic<pid_t> armed_process = 0;
int pipe_in = -1;
std::atomic<bool>* halt_switch = nullptr;
pid_t starting_process = 0;
const std::function<int()>* early_last_words = nullptr;
bool may_finalize = false;
void (*childs_last_words)() = nullptr;
bool may_exit = false;
const std::function<int()>* final_words = nullptr;
pthread_t main_thread;
Stack sample;
std::atomic<bool> sampled = false;
alignas(16) std::array<char, std::size_t{256} << 10> handler_stack;

/// A child that a test forked is not the rank.
bool is_armed() { return armed_process == getpid(); }

int sample_signal() { return SIGRTMIN + 5; }

/// Leaves out this function and the `skipped` frames that called it.
[[gnu::noinline]] void capture(Stack& stack, std::size_t skipped) {
  stack.end = static_cast<std::size_t>(backtrace(stack.frames.data(), static_cast<int>(stack.frames.size())));
  stack.first = std::min(skipped + 1, stack.end);
}

void send(const Report& report) {
  *halt_switch = true;
  if (write(pipe_in, &report, sizeof report) < 0) exit_now(exit_code::cut_short);
}

[[noreturn]] void park() {
  timespec left{seconds_parked, 0};
  while (nanosleep(&left, &left) != 0) continue;
  constexpr std::string_view words = "dtest: a rank crashed, and its watchdog could not report it\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, words.data(), words.size());
  exit_now(exit_code::cut_short);
}

[[noreturn, gnu::noinline]] void report_and_park(Fault::Cause cause, const std::string& text) {
  Report report{.cause = cause};
  text.copy(report.text.data(), report.text.size() - 1);
  capture(report.stack, 2);
  send(report);
  park();
}

using Handler = void (*)(int, siginfo_t*, void*);

void on_signal(int signal, siginfo_t* info, void* /*context*/) {
  if (signal == SIGSEGV && info->si_code == SEGV_ACCERR && FencedMemory::let_through(info->si_addr)) return;
  if (!is_armed()) {
    std::signal(signal, SIG_DFL);
    raise(signal);
    return;
  }
  const int saved_errno = errno;
  const bool fatal = std::ranges::count(fatal_signals, signal) > 0;
  Report report{.cause = fatal ? Fault::Cause::crash : Fault::Cause::terminated, .signal = signal};
  if (fatal) capture(report.stack, 2);  // this handler, and the kernel's trampoline
  send(report);
  if (fatal) park();
  errno = saved_errno;
}

void on_sample(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
  const int saved_errno = errno;
  capture(sample, 2);
  sampled = true;
  errno = saved_errno;
}

void on_exit_call(int status, void* /*unused*/) {
  if (childs_last_words != nullptr && armed_process != 0 && !is_armed()) childs_last_words();
  if (starting_process == getpid()) exit_now((*early_last_words)());
  if (is_armed()) report_and_park(Fault::Cause::crash, fmt::format("called exit({}) in mid-run", status));
}

void on_exit_handler(int status, void* unused) {
  if (!may_exit) on_exit_call(status, unused);
}

void on_quick_exit() {
  if (is_armed()) report_and_park(Fault::Cause::crash, "called quick_exit() in mid-run");
}

void on_mpi_error(MPI_Comm* comm, int* code, ...) {
  if (!is_armed()) PMPI_Abort(*comm, exit_code::cut_short);
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  report_and_park(Fault::Cause::mpi_error, text.data());
}

int on_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  if (is_armed() && !may_finalize)
    report_and_park(Fault::Cause::crash, "called MPI_Finalize, which is dtest's to call");
  return MPI_SUCCESS;
}

/// A null `handler` is the default action.
void handle(int signal, Handler handler) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_ONSTACK | SA_RESTART | (handler == nullptr ? 0 : SA_SIGINFO);
  sigaction(signal, &action, nullptr);
}

void handle_all(Handler handler) {
  for (const int signal : fatal_signals) handle(signal, handler);
  for (const int signal : stop_signals) {
    struct sigaction current{};
    sigaction(signal, nullptr, &current);
    if (signal != SIGHUP || current.sa_handler != SIG_IGN) handle(signal, handler);  // nohup
  }
}

}  // namespace

void exit_now(int code) {
  dtest::capture::stop();
  while (true) syscall(SYS_exit_group, code);
}

void on_child_exit(void (*last_words)()) { childs_last_words = last_words; }

void allow_finalize() { may_finalize = true; }

void on_early_exit(const std::function<int()>* last_words) {
  early_last_words = last_words;
  starting_process = last_words == nullptr ? 0 : getpid();
  if (last_words != nullptr) on_exit(on_exit_handler, nullptr);
}

int arm(std::atomic<bool>& halt) {
  halt_switch = &halt;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  pipe_in = ends[1];
  main_thread = pthread_self();
  capture(sample, 0);  // The first backtrace loads the unwinder, which a handler must not do.
  armed_process = getpid();

  // A stack overflow leaves no room for a handler. A sanitizer brings a spare stack of its own.
  stack_t spare{};
  sigaltstack(nullptr, &spare);
  if ((spare.ss_flags & SS_DISABLE) != 0) {
    spare = {.ss_sp = handler_stack.data(), .ss_flags = 0, .ss_size = handler_stack.size()};
    sigaltstack(&spare, nullptr);
  }
  handle_all(on_signal);
  handle(sample_signal(), on_sample);
  on_exit(on_exit_handler, nullptr);
  std::at_quick_exit(on_quick_exit);

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(on_mpi_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler_free(&handler);
  // MPI_Finalize begins by deleting this communicator's attributes.
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  return ends[0];
}

void disarm() {
  if (armed_process.exchange(0) != 0) handle_all(nullptr);
}

Fault to_fault(const Report& report) {
  std::string text = printable(report.text.data());
  if (report.signal != 0) {
    text = fmt::format("{} SIG{} ({})",
                       report.cause == Fault::Cause::crash ? "crashed with" : "was told to stop by",
                       sigabbrev_np(report.signal), sigdescr_np(report.signal));
  }
  if (report.cause == Fault::Cause::mpi_error) {
    const std::string function = library_function_in(report.stack.addresses());
    text = fmt::format("{} failed: {}", function.starts_with("MPI_") ? function : "a call of MPI", text);
  }
  return {report.cause, text, portable_frames(report.stack.addresses())};
}

Stack sample_main_thread() {
  using Clock = std::chrono::steady_clock;
  if (!is_armed()) return {};
  sampled = false;
  pthread_kill(main_thread, sample_signal());
  const auto deadline = Clock::now() + std::chrono::milliseconds(700);
  while (!sampled && Clock::now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return sampled ? sample : Stack{};
}

void last_exit_handler(int status, void* unused) {
  if (final_words == nullptr || !is_armed()) return;
  if (status != exit_code::passed) on_exit_call(status, unused);  // A handler has called exit() again.
  const int code = (*std::exchange(final_words, nullptr))();
  disarm();
  if (code == exit_code::passed) return;
  std::fflush(nullptr);
  exit_now(code);
}

void exit_through_handlers(const std::function<int()>& last_words) {
  final_words = &last_words;
  childs_last_words = nullptr;
  may_exit = true;
  std::exit(exit_code::passed);
}

}  // namespace dtest::traps

/// Takes the place of the library's, which would kill rank 0 before it could write anything.
extern "C" int MPI_Abort(MPI_Comm comm, int errorcode) {
  using namespace dtest;
  if (traps::is_armed())
    traps::report_and_park(Fault::Cause::crash, fmt::format("called MPI_Abort({})", errorcode));
  return PMPI_Abort(comm, errorcode);
}

/// And these the C library's. MPICH's launcher can exit 0 after a rank has left with status 0.
extern "C" void _exit(int status) {
  dtest::traps::on_exit_call(status, nullptr);
  dtest::traps::exit_now(status);
}

extern "C" void _Exit(int status) noexcept { _exit(status); }
