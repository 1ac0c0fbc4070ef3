// Messages between two ranks, and the faults of links.

#include "fault.hpp"
#include "steps.hpp"

namespace relay_mpi {

std::vector<std::byte> damaged_by_link(Bytes message, int peer) {
  constexpr std::size_t packet = 2 * kib;
  const std::size_t size = message.size();
  std::vector<std::byte> arrived;
  if (size <= packet) return arrived;
  const auto damage = [&] {
    if (arrived.empty()) arrived.assign(message.begin(), message.end());
    return Bytes{arrived};
  };
  if (active_on_link("baseline_wander", peer)) {
    std::size_t zeros = 0;
    for (std::size_t at = 0; at < size; ++at) {
      const auto value = std::to_integer<unsigned>(message[at]);
      if (value != 0 && zeros >= 96) damage()[at] = static_cast<std::byte>(value & (value - 1));
      zeros = value == 0 ? zeros + 1 : 0;
    }
  }
  if (active_on_link("repeated_packet", peer) && size >= 4 * packet && draw(24) == 0) {
    const std::size_t at = draw(size / packet - 1) * packet;
    copy(message.subspan(at, packet), damage().subspan(at + packet));
  }
  const std::size_t runt = size % packet;
  if (active_on_link("lost_runt", peer) && host_of(peer) != host_of(world_rank()) && runt > 0 && runt < 46)
    std::ranges::fill(damage().last(runt), std::byte{0});
  return arrived;
}

void exchange(Group& group, Rank to, Bytes out, Rank from, Bytes in) {
  std::vector<std::byte> damaged = damaged_by_link(out, group.world_ranks[to]);
  if (!damaged.empty()) out = damaged;
  const auto peer = [](Rank rank, Bytes data) {
    return data.empty() ? MPI_PROC_NULL : static_cast<int>(rank);
  };
  check(PMPI_Sendrecv(out.data(), static_cast<int>(out.size()), MPI_BYTE, peer(to, out), 0, in.data(),
                      static_cast<int>(in.size()), MPI_BYTE, peer(from, in), 0, group.comm,
                      MPI_STATUS_IGNORE));
}

}  // namespace relay_mpi
