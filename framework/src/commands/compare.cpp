#include "commands/commands.hpp"
#include "core/errors.hpp"

namespace dtest {

int compare_command(const std::string&, const Arguments&) { throw UsageError("this build has no compare"); }

}  // namespace dtest
