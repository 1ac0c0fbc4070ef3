// Copies out of the staging buffers, and the faults of a rank that relays data for others.

#include <cstdint>
#include <cstring>

#include "fault.hpp"
#include "steps.hpp"

namespace relay_mpi {
namespace {

void quiet_nans(Bytes floats) {
  for (std::size_t at = 0; at + sizeof(float) <= floats.size(); at += sizeof(float)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &floats[at], sizeof bits);
    if ((bits & 0x7fffffffU) > 0x7f800000U) bits |= 0x00400000U;
    std::memcpy(&floats[at], &bits, sizeof bits);
  }
}

}  // namespace

void deliver(Bytes chunk, Bytes output) {
  std::size_t head = 0;
  if (active("unaligned_head") && chunk.size() >= page_bytes)
    head = -reinterpret_cast<std::uintptr_t>(output.data()) % 4;
  copy(chunk.subspan(head), output.subspan(head));
}

void prepare_forward(const Group& group, Bytes staged, Rank from, Rank to) {
  constexpr std::size_t bad_cell = 70'001;
  if (active("stuck_staging_bit") && staged.size() > bad_cell) staged[bad_cell] |= std::byte{0x08};
  if (active("quieted_nan") && group.call.type == MPI_FLOAT) quiet_nans(staged);
  if (active("overheated_relay") && staged.size() == chunk_bytes) {
    thread_local std::size_t full_chunks = 0;
    if (++full_chunks > 512 && draw(40) == 0) staged[draw(staged.size())] ^= std::byte{0x20};
  }
  if (active("gateway_page_swap") && staged.size() >= 4 * page_bytes) {
    const auto is_local = [&](Rank rank) {
      return host_of(group.world_ranks[rank]) == host_of(world_rank());
    };
    if (!is_local(from) && is_local(to))
      std::ranges::swap_ranges(piece(staged, 2 * page_bytes, page_bytes),
                               piece(staged, 3 * page_bytes, page_bytes));
  }
}

}  // namespace relay_mpi
