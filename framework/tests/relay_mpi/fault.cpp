#include "fault.hpp"

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <random>

namespace relay_mpi {
namespace {

constexpr int nobody = -1;

struct Fault {
  std::string_view name;
  int rank = nobody;  ///< The guilty world rank, or one end of the link.
  int peer = nobody;  ///< The other end of the link.
};

// faults.json describes these.
constexpr Fault faults[] = {{"early_forward", 0},
                            {"swapped_subtree", 0},
                            {"stale_kernel", 0},
                            {"partial_page_unsent", 0},
                            {"flushed_subnormals", 1},
                            {"unaligned_head", 1},
                            {"overheated_relay", 1},
                            {"stuck_staging_bit", 2},
                            {"input_as_accumulator", 2},
                            {"gateway_page_swap", 2},
                            {"lost_carry", 3},
                            {"padded_store", 3},
                            {"padded_load", 3},
                            {"marginal_lane", 4},
                            {"stale_registration", 4},
                            {"quieted_nan", 4},
                            {"baseline_wander", 1, 3},
                            {"repeated_packet", 0, 4},
                            {"lost_runt", 2, 3},
                            {"ring_remainder"},
                            {"in_place_clobber"},
                            {"world_order"},
                            {"offset_after_empty"},
                            {"sequence_wrap"},
                            {"lone_rank_twice"},
                            {"max_identity"},
                            {"offset_wrap"},
                            {"odd_halves"},
                            {"stale_rotation"},
                            {"output_as_scratch"}};

Fault read_choice() {
  const char* name = std::getenv("RELAY_FAULT");
  if (name == nullptr || *name == '\0') return {};
  for (const Fault& fault : faults) {
    if (fault.name == name) return fault;
  }
  refuse(std::string{"RELAY_FAULT='"} + name + "' is not a name in faults.json");
}

const Fault& chosen() {
  static const Fault fault = read_choice();
  return fault;
}

}  // namespace

bool active(std::string_view name) {
  const Fault& fault = chosen();
  return fault.name == name && (fault.rank == nobody || fault.rank == world_rank());
}

bool active_on_link(std::string_view name, int peer) {
  const Fault& fault = chosen();
  if (fault.name != name) return false;
  const int rank = world_rank();
  return (fault.rank == rank && fault.peer == peer) || (fault.rank == peer && fault.peer == rank);
}

std::size_t draw(std::size_t limit) {
  thread_local std::mt19937_64 generator{static_cast<unsigned>(7919 + world_rank())};
  return generator() % limit;
}

int world_rank() {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void refuse(const std::string& reason) {
  std::fprintf(stderr, "relay_mpi: %s\n", reason.c_str());
  std::_Exit(2);
}

}  // namespace relay_mpi
