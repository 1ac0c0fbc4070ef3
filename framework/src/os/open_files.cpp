#include "os/open_files.hpp"

#include <sys/resource.h>

#include <algorithm>

#include <fmt/format.h>

#include "util/errors.hpp"

namespace dtest {

void raise_open_file_limit() {
  // A container's hard limit can be 2^30, and some programs close every descriptor below the soft one.
  constexpr rlim_t plenty = 65536;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= plenty) return;
  limit.rlim_cur = std::min(plenty, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

void allow_sockets(std::size_t ranks, std::size_t strangers) {
  const rlim_t needed = ranks + std::min<rlim_t>(ranks, 256);
  const rlim_t wanted = ranks + strangers + 1024;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  if (limit.rlim_max < needed) {
    throw SetupError(
        fmt::format("rank 0 needs {} open files to watch {} ranks, and its hard limit is {}. Raise that "
                    "(ulimit -Hn), or pass --control-address off for less detail on hangs and crashes.",
                    needed, ranks, limit.rlim_max));
  }
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace dtest
