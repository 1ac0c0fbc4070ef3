// Runs what `add_program` was given.
#pragma once

namespace dtest {

bool wants_thread_multiple();
/// Throws Error with the cause.
void set_up_program();
/// An exception becomes a failure outside any case.
void tear_down_program();

}  // namespace dtest
