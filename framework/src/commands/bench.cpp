#include "commands/commands.hpp"
#include "core/errors.hpp"

namespace dtest {

const Command& bench_command() { throw UsageError("this build has no bench"); }

}  // namespace dtest
