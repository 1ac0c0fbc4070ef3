#include "os/capture.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <thread>
#include <utility>
#include <vector>

#include "util/text.hpp"
#include "util/write_all.hpp"

/// Null unless a sanitizer's runtime is loaded.
extern "C" [[gnu::weak]] void __sanitizer_set_report_path(const char* path);

namespace dtest::capture {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kept_bytes = 2048;
constexpr std::size_t kept_lines = 20;
constexpr int pipe_bytes = 65536;

struct Stream {
  int descriptor = -1;
  int original = -1;
  int pipe = -1;
  std::array<char, kept_bytes> ring{};
  std::size_t total = 0;  ///< Bytes in this case.
  bool in_line = false;   ///< Whether the last byte that was passed on is no newline.
};

// Without destructors, as the relay outlives main. The descriptors are fixed before `owner` is set.
std::array<Stream, 2> streams{{{STDOUT_FILENO}, {STDERR_FILENO}}};
std::array<char, pipe_bytes> chunk;
std::atomic<pid_t> owner = 0;
std::atomic<bool> busy = false;
std::atomic<int> waiting = 0;

/// The right to read the pipes and use the rings. Unlike a mutex, it suits a signal handler.
class Turn {
 public:
  explicit Turn(Clock::duration time_limit = 24h) {
    const auto deadline = Clock::now() + time_limit;
    ++waiting;
    while (!(held_ = !busy.exchange(true)) && Clock::now() < deadline) std::this_thread::sleep_for(100us);
    --waiting;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (held_) busy = false;
  }

  explicit operator bool() const { return held_; }

 private:
  bool held_ = false;
};

std::array<pollfd, 2> poll_pipes(int milliseconds) {
  std::array<pollfd, 2> pipes{{{streams[0].pipe, POLLIN, 0}, {streams[1].pipe, POLLIN, 0}}};
  while (::poll(pipes.data(), pipes.size(), milliseconds) < 0 && errno == EINTR) continue;
  return pipes;
}

/// One read empties a pipe, so a thread that never stops printing cannot keep the caller here.
void drain(const Turn& /*turn*/) {
  const auto pipes = poll_pipes(0);
  for (std::size_t index = 0; index < streams.size(); ++index) {
    Stream& stream = streams[index];
    const auto got = (pipes[index].revents & POLLIN) != 0 ? read(stream.pipe, chunk.data(), chunk.size()) : 0;
    if (got <= 0) continue;
    const auto size = static_cast<std::size_t>(got);
    for (std::size_t at = size - std::min(size, kept_bytes); at < size; ++at)
      stream.ring[(stream.total + at) % kept_bytes] = chunk[at];
    stream.total += size;
    stream.in_line = chunk[size - 1] != '\n';
    write_all(stream.original, {chunk.data(), size});
  }
}

/// The newline is not kept, as the test did not print it.
void drain_and_end_lines(const Turn& turn) {
  drain(turn);
  for (Stream& stream : streams) {
    if (std::exchange(stream.in_line, false)) write_all(stream.original, "\n");
  }
}

/// Goes on after `stop`, for a child process or a library that has its own copy of a stream.
void relay() {
  while (std::ranges::none_of(poll_pipes(-1), [](pollfd pipe) { return (pipe.revents & ~POLLIN) != 0; })) {
    while (waiting > 0) std::this_thread::sleep_for(100us);
    if (const Turn turn{}) drain(turn);
  }
}

/// Returns the writing end, or -1. That stays open for good, so that the relay never sees an end of file.
int open_pipe(Stream& stream) {
  std::array<int, 2> ends{};
  stream.original = fcntl(stream.descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (stream.original < 0 || pipe2(ends.data(), O_CLOEXEC) != 0) return -1;
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  fcntl(ends[0], F_SETPIPE_SZ, pipe_bytes);
  stream.pipe = ends[0];
  return ends[1];
}

/// A thread that has crashed may hold the stream's lock. Only the test's thread may touch std::cout.
void flush(bool with_iostreams) {
  if (ftrylockfile(stdout) != 0) return;
  if (with_iostreams && std::cout.good()) std::cout.rdbuf()->pubsync();
  std::fflush(stdout);
  funlockfile(stdout);
}

std::string last_lines(const Stream& stream, std::string_view name) {
  std::string bytes;
  for (std::size_t at = stream.total - std::min(stream.total, kept_bytes); at < stream.total; ++at)
    bytes += stream.ring[at % kept_bytes];
  if (trimmed(bytes).empty()) return "";
  if (bytes.ends_with('\n')) bytes.pop_back();
  const std::vector<std::string_view> lines = split(bytes, '\n');
  const bool overflowed = stream.total > kept_bytes;
  std::size_t first = lines.size() - std::min(lines.size(), kept_lines);
  if (overflowed && first == 0 && lines.size() > 1) first = 1;  // It has lost its beginning.
  std::string text = std::string{name} + (overflowed || first > 0 ? " ends with:" : ":");
  for (; first < lines.size(); ++first) text += "\n| " + printable(lines[first]);
  return text;
}

std::string describe(const Turn& /*turn*/) {
  const std::string out = last_lines(streams[0], "stdout");
  const std::string err = last_lines(streams[1], "stderr");
  return out + (out.empty() || err.empty() ? "" : "\n") + err;
}

}  // namespace

Session::Session(bool enabled) {
  if (!enabled) return;
  flush(true);
  // A sanitizer ends the process right after its report, which would still be in the pipe.
  const std::array inlets{open_pipe(streams[0]),
                          __sanitizer_set_report_path == nullptr ? open_pipe(streams[1]) : -1};
  // A signal's handler may park its thread, so the relay takes none.
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread{relay}.detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (__fbufsize(stdout) != 1) std::setvbuf(stdout, nullptr, _IOLBF, 0);  // 1 is unbuffered
  const Turn turn;
  owner = getpid();
  for (std::size_t index = 0; index < streams.size(); ++index) {
    if (inlets[index] >= 0) dup2(inlets[index], streams[index].descriptor);
  }
}

Session::~Session() {
  begin_case();
  stop();
}

void begin_case() {
  if (owner == 0) return;
  flush(true);
  if (const Turn turn{}) {
    drain(turn);
    for (Stream& stream : streams) stream.total = 0;
  }
}

void end_case() {
  if (owner == 0) return;
  flush(true);
  if (const Turn turn{}) drain_and_end_lines(turn);
}

std::string tail() {
  if (owner == 0) return "";
  flush(true);
  const Turn turn;
  if (!turn) return "";
  drain_and_end_lines(turn);
  return describe(turn);
}

std::string last_words() {
  if (owner == 0) return "";
  // A flush would wait for good if the launcher has stopped reading.
  if (pollfd room{STDOUT_FILENO, POLLOUT, 0}; ::poll(&room, 1, 0) == 1) flush(false);
  std::string text;
  if (const Turn turn{100ms}) {
    drain(turn);
    text = describe(turn);
  }
  stop();
  return text;
}

void stop() {
  if (owner != getpid()) return;  // A child that a test forked is not the rank.
  const Turn turn{500ms};
  if (owner.exchange(0) == 0) return;
  if (turn) drain(turn);
  for (const Stream& stream : streams) {
    if (stream.pipe >= 0) dup2(stream.original, stream.descriptor);
  }
  if (turn) drain_and_end_lines(turn);
}

}  // namespace dtest::capture
