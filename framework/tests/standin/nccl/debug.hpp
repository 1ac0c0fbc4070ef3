#pragma once

// NCCL's own log, which NCCL_DEBUG, NCCL_DEBUG_SUBSYS and NCCL_DEBUG_FILE control. The first of these calls
// reads them, whether or not it prints.

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace standin {

/// The bits of the subsystems that the stand-in logs under. A line appears if any of its bits is selected.
namespace subsystem {
constexpr unsigned init = 1U << 0;
constexpr unsigned coll = 1U << 1;
constexpr unsigned p2p = 1U << 2;
constexpr unsigned shm = 1U << 3;
constexpr unsigned net = 1U << 4;
constexpr unsigned tuning = 1U << 5;
constexpr unsigned env = 1U << 6;
constexpr unsigned call = 1U << 7;
constexpr unsigned nvls = 1U << 8;
constexpr unsigned bootstrap = 1U << 9;
constexpr unsigned all = ~0U;
}  // namespace subsystem

bool wants_info(unsigned subsystems);
void print_info(std::string_view message);

template <class... Args>
void log_info(unsigned subsystems, fmt::format_string<Args...> format, Args&&... args) {
  if (wants_info(subsystems)) print_info(fmt::format(format, std::forward<Args>(args)...));
}

void log_warning(std::string_view message);
void log_api_call(std::string_view call);

/// At the start of a communicator in which this process is `rank`. Prints at most once in a process.
void log_version(int rank);

}  // namespace standin
