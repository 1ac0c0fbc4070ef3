#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/path.hpp"

namespace standin {

enum class FaultKind {
  none,
  flip_bit,
  unscaled_avg,
  drop_rank,
  short_write,
  stray_write,
  ranks_differ,
  flush_subnormals,
  no_scale,
  bad_block,
  stale_graph,
  stream_order,
  stream_race,
  enqueue_error,
  async_error,
  sticky_error,
  sticky_at_call,
  stuck_stream,
  // From here on, faults strike a communicator's start or end and not an operation.
  hang_init,
  crash_init,
  error_init,
  hang_destroy,
  crash_destroy,
  leak_destroy,
  slow_destroy,
};

struct Fault {
  FaultKind kind = FaultKind::none;
  std::optional<int> rank;
  std::optional<std::int64_t> call;
  std::optional<std::string> protocol;
  std::optional<Path> path;

  /// Whether a call on `taken` can be struck. Some calls, such as messages, take no path.
  [[nodiscard]] bool strikes_on(const std::optional<Path>& taken) const { return !path || path == taken; }

  /// What strikes this rank of a communicator. `nth_call` counts the process's operations from 1.
  [[nodiscard]] FaultKind at(int comm_rank, int comm_size, std::string_view comm_protocol,
                             std::int64_t nth_call) const;
};

using Uuid = std::array<unsigned char, 16>;

struct Settings {
  std::string host;
  std::vector<Uuid> uuids;     ///< One for each installed device, visible or not.
  int compute_capability = 0;  ///< 90 for 9.0.
  std::size_t memory = 0;
  bool nvlink = false;
  bool nvls = false;
  std::string network;
  std::string tuning_line;  ///< If set, printed in place of each call's line of the subsystem TUNING.
  int nccl_version = 0;
  int init_error = 0;
  std::uint64_t kernel_elements = 0;  ///< The most for which the oracle's kernels run thread by thread.
  std::string log;
  Fault fault;
};

/// Reads the STANDIN_ variables at first use. A bad one ends the process.
const Settings& settings();

std::optional<std::int64_t> parse_integer(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace standin
