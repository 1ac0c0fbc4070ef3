// What the dispatcher's calls leave for monitors. The functions are for the test's thread.
#pragma once

#include <dtest/backend.hpp>

#include "monitor/hub.hpp"

namespace dtest {
struct Services;
}  // namespace dtest

namespace dtest::detail {

class Team;
struct Action;

namespace call_records {

/// Unless this holds, the dispatcher need call none of the next five.
inline bool are_wanted() { return monitor::is_on() || monitor::call_profiler != nullptr; }

/// Just before the library gets a call that goes into a graph.
void capture(const Action& action);
/// Just before the library gets the call, or the graph that it is part of.
void start(const Action& action, int stream, bool of_graph);
/// The calls that were started have been queued on the device.
void launch(bool as_graph);
void complete();
void abandon();

void begin_case(const Services& services, const CommSetup& setup);

}  // namespace call_records

/// Stops the monitors that outlive the test's body.
void stop_monitors();

}  // namespace dtest::detail
