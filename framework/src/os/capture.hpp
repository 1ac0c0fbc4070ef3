// Keeps the end of what this rank prints in a case. Standard output and error become pipes, and a thread
// passes on all that arrives in them, so a log looks the same with and without it. It only ends a case's last
// line, if the test has not.
#pragma once

#include <string>

namespace dtest::capture {

/// Captures for as long as it lives. A process has at most one, ever. A stream that cannot be captured
/// stays as it is.
class Session {
 public:
  explicit Session(bool enabled);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();
};

/// Passes on and forgets what came before. One system call, unless something is waiting.
void begin_case();

/// Passes on what is left, and ends its line, so that the console's next line stands alone. It costs as much
/// as `begin_case`.
void end_case();

/// For the main thread: as `end_case`, and gives the last lines since `begin_case`, printable.
std::string tail();

/// As `tail`, for the watchdog, which does not wait long. It then calls `stop`.
std::string last_words();

/// Gives the streams back, and passes on what is left. Any thread may call it, and so may a signal handler.
void stop();

}  // namespace dtest::capture
