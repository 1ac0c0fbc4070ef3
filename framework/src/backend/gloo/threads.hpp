#pragma once

#include <pthread.h>

#include <csignal>

namespace dtest::gloo_backend {

/// Readies the calling thread, and those that it starts, for running Gloo.
inline void prepare_thread() {
  // Gloo writes to its sockets with writev, so a rank that aborts or dies would kill its peers.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);

  // Gloo's device thread spins while another thread holds a connection's lock. If its waking preempts that
  // thread, a whole time slice is lost. A batch thread never preempts; a refusal costs only speed.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
}

}  // namespace dtest::gloo_backend
