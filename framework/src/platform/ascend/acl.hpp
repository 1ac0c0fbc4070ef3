#pragma once

#include <acl/acl_rt.h>

namespace dtest::ascend {

/// Throws LibraryError.
void check_acl(aclError result, const char* call);

}  // namespace dtest::ascend
