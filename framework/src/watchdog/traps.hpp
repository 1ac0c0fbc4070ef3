// Catches the ways in which a process ends by surprise: fatal signals, exit(), MPI_Abort and MPI's errors.
// A trap writes to a pipe and stops its thread, which leaves the watchdog alive to tell the story.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <span>

#include "watchdog/message.hpp"

namespace dtest::traps {

struct Stack {
  std::array<void*, 48> frames{};
  std::size_t first = 0;
  std::size_t end = 0;

  [[nodiscard]] std::span<void* const> addresses() const {
    return std::span{frames}.subspan(first, end - first);
  }
};

/// Goes through the pipe in one piece.
struct Report {
  Fault::Cause cause = Fault::Cause::crash;
  int signal = 0;
  std::array<char, 320> text{};
  Stack stack;
};

/// Call on the main thread after MPI_Init, which sets handlers of its own. Returns the pipe's reading end.
/// Every trap sets `halt`, so that a case which a signal has disturbed cannot go on to pass.
int arm(std::atomic<bool>& halt);
/// For MPI_Init, which ends the process when it fails: unless it is null, `last_words` gives the exit code
/// instead.
void on_early_exit(const std::function<int()>* last_words);
/// `last_words` runs when a child that a test has forked calls exit() or _exit().
void on_child_exit(void (*last_words)());
/// Until then, MPI_Finalize is a fault too.
void allow_finalize();
void disarm();

/// _exit() without its trap.
[[noreturn]] void exit_now(int code);

Fault to_fault(const Report& report);

/// Where the main thread is now. Empty if it does not take the signal in time.
Stack sample_main_thread();

/// The first exit handler to be registered runs last. dtest::main registers this one before any library's.
void last_exit_handler(int status, void* unused);

/// Calls exit() with the traps still set, so that a fault of an exit handler or a static destructor is
/// reported like any other. `last_words` runs after them all, and gives the exit code. It must use no object
/// with static storage that has a destructor.
[[noreturn]] void exit_through_handlers(const std::function<int()>& last_words);

}  // namespace dtest::traps
