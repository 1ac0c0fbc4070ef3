#pragma once

#include <string_view>

namespace dtest {

/// Waits for room, also in a descriptor that does not block. False, with errno set, if a write failed.
/// A signal handler may call it.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace dtest
