#include "commands/commands.hpp"
#include "core/errors.hpp"

namespace dtest {

const Command& locate_command() { throw UsageError("this build has no locate"); }

}  // namespace dtest
