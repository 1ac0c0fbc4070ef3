// Kernel and copy records. CUPTI is loaded at first use, so that a program runs without it.
#pragma once

#include <string>

#include "monitor/hub.hpp"

namespace dtest::monitor::cupti {

// For the test's thread.
/// Returns why it cannot; empty if it has started.
std::string start();
void stop();
/// Publishes the work that has ended. Unless `forced`, CUPTI may keep it while other work is under way.
void flush(bool forced);
/// Between the two, launches on any thread count: a non-blocking communicator has a thread of its own.
void open_window();
Launches close_window();

// For any thread.
/// Records give this stream dtest's own number.
void name_stream(void* stream, int number);
int number_of(void* stream);
Launches latest_launch_of_this_thread();

}  // namespace dtest::monitor::cupti
