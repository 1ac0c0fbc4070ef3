#include "monitor/cupti.hpp"

namespace dtest::monitor::cupti {

std::string start() { return "this dtest was built without CUPTI's headers"; }
void stop() {}
void flush(bool /*forced*/) {}
void open_window() {}
Launches close_window() { return {}; }
void name_stream(void* /*stream*/, int /*number*/) {}
int number_of(void* /*stream*/) { return -1; }
Launches latest_launch_of_this_thread() { return {}; }

}  // namespace dtest::monitor::cupti
