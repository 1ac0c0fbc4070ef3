#include "commands/commands.hpp"
#include "core/errors.hpp"

namespace dtest {

int doctor_command(const std::string&, const Arguments&) { throw UsageError("this build has no doctor"); }

}  // namespace dtest
