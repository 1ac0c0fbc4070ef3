// Faults in a path that few calls take. They go unseen where a suite leaves out one value of one axis.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "damage.hpp"
#include "fault.hpp"

namespace faulty_mpi {
namespace {

bool in_place(const Call& c) { return c.in_place && c.count > 1; }
bool non_blocking(const Call& c) { return !c.blocking && c.count > 1; }
bool blocking(const Call& c) { return c.blocking && c.count > 1; }
bool non_blocking_in_place(const Call& c) { return !c.blocking && c.in_place; }

bool is_int8_min(const Call& c) { return c.is(Number::signed_integer, 1) && c.op == MPI_MIN; }
bool is_uint32_prod(const Call& c) { return c.is(Number::unsigned_integer, 4) && c.op == MPI_PROD; }
bool is_float64_max(const Call& c) { return c.is(Number::floating, 8) && c.op == MPI_MAX; }

// A do-while loop that runs once for nothing.
bool is_empty(const Call& c) { return c.count == 0 && c.output.data() != nullptr; }
void write_one_element(Call& c) {
  std::fill_n(c.output.data(), std::min<std::size_t>(c.width, 8), std::byte{0});
}

bool is_single(const Call& c) { return c.count == 1; }
bool has_fewer_elements_than_ranks(const Call& c) {
  return c.count > 1 && c.count < static_cast<std::size_t>(c.ranks);
}
bool has_one_more_than_ranks(const Call& c) {
  return c.ranks > 2 && c.count == static_cast<std::size_t>(c.ranks) + 1;
}
bool is_just_above_power_of_two(const Call& c) { return c.count > 1024 && std::has_single_bit(c.count - 1); }
bool is_just_below_power_of_two(const Call& c) { return c.count > 1000 && std::has_single_bit(c.count + 1); }
bool is_power_of_two(const Call& c) { return c.count >= 1024 && std::has_single_bit(c.count); }

// The neighbours of powers of two don't count, so that they can't stand in for a true prime.
bool is_prime(const Call& c) {
  if (c.count < 100 || std::has_single_bit(c.count - 1) || std::has_single_bit(c.count + 1)) return false;
  for (std::size_t divisor = 2; divisor * divisor <= c.count; ++divisor) {
    if (c.count % divisor == 0) return false;
  }
  return true;
}

bool is_above_2_mib(const Call& c) { return c.bytes() > 2 * mib; }
void skip_element_at_2_mib(Call& c) { leave_unreduced(c, 2 * mib / c.width, 1); }

// A vector loop needs 16-byte alignment, and a scalar loop handles the elements before it.
std::uintptr_t misalignment(std::span<std::byte> buffer) {
  return reinterpret_cast<std::uintptr_t>(buffer.data()) % 16;
}
bool only_send_misaligned(const Call& c) { return misalignment(c.input) != 0 && misalignment(c.output) == 0; }
bool only_receive_misaligned(const Call& c) {
  return misalignment(c.input) == 0 && misalignment(c.output) != 0;
}
bool misaligned_differently(const Call& c) {
  return misalignment(c.input) != 0 && misalignment(c.output) != 0 &&
         misalignment(c.input) != misalignment(c.output);
}
bool misaligned_in_place(const Call& c) { return c.in_place && misalignment(c.output) != 0; }
void withhold_first(Call& c) { withhold(c, 0, 1); }
void leave_first_unwritten(Call& c) { leave_unwritten(c, 0, 1); }

template <int Ranks>
bool has_ranks(const Call& c) {
  return c.ranks == Ranks;
}

bool lacks_one_rank(const Call& c) {
  int world = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &world);
  return c.ranks == world - 1;
}

// Recursive doubling first folds in the ranks beyond a power of two; this forgets to, for small messages.
bool is_surplus_rank(const Call& c) {
  return static_cast<unsigned>(c.rank) >= std::bit_floor(static_cast<unsigned>(c.ranks)) && c.bytes() <= kib;
}
void withhold_last(Call& c) { withhold(c, c.count - 1, 1); }

}  // namespace

std::vector<Fault> corner_faults() {
  return {
      {.name = "only_in_place", .when = in_place, .after = leave_last_unreduced},
      {.name = "only_blocking", .when = blocking, .after = leave_last_unreduced},
      {.name = "only_non_blocking", .when = non_blocking, .after = leave_last_unreduced},
      {.name = "only_non_blocking_in_place", .when = non_blocking_in_place, .after = leave_last_unreduced},
      {.name = "only_int8_min", .when = is_int8_min, .after = leave_last_unreduced},
      {.name = "only_uint32_prod", .when = is_uint32_prod, .after = leave_last_unreduced},
      {.name = "only_float64_max", .when = is_float64_max, .after = leave_last_unreduced},
      {.name = "count_0", .when = is_empty, .after = write_one_element, .strikes_empty_calls = true},
      {.name = "count_1", .when = is_single, .after = leave_last_unreduced},
      {.name = "count_below_ranks", .when = has_fewer_elements_than_ranks, .after = leave_last_unreduced},
      {.name = "count_ranks_plus_1", .when = has_one_more_than_ranks, .after = leave_last_unreduced},
      {.name = "count_power_of_2_plus_1", .when = is_just_above_power_of_two, .after = leave_last_unwritten},
      {.name = "count_power_of_2_minus_1", .when = is_just_below_power_of_two, .after = leave_last_unwritten},
      {.name = "count_power_of_2", .when = is_power_of_two, .after = leave_last_unwritten},
      {.name = "count_prime", .when = is_prime, .after = leave_last_unreduced},
      {.name = "above_2_mib", .when = is_above_2_mib, .after = skip_element_at_2_mib},
      {.name = "send_misaligned", .when = only_send_misaligned, .before = withhold_first},
      {.name = "receive_misaligned", .when = only_receive_misaligned, .after = leave_first_unwritten},
      {.name = "misaligned_differently", .when = misaligned_differently, .after = leave_first_unwritten},
      {.name = "misaligned_in_place", .when = misaligned_in_place, .after = leave_first_unwritten},
      {.name = "group_of_1", .when = has_ranks<1>, .after = leave_last_unwritten},
      {.name = "group_of_2", .when = has_ranks<2>, .after = leave_last_unreduced},
      {.name = "group_of_3", .when = has_ranks<3>, .after = leave_last_unreduced},
      {.name = "group_of_all_but_1", .when = lacks_one_rank, .after = leave_last_unreduced},
      {.name = "group_no_power_of_2", .when = is_surplus_rank, .before = withhold_last},
  };
}

}  // namespace faulty_mpi
