// Faults that move the right values to the wrong place, or fail to move them.

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "damage.hpp"
#include "fault.hpp"

namespace faulty_mpi {
namespace {

std::byte* end_of(std::span<std::byte> buffer) { return buffer.data() + buffer.size(); }

bool on_last_rank(const Call& c) { return c.ranks > 1 && c.on_last_rank(); }
bool is_out_of_place(const Call& c) { return !c.in_place; }

void zero_byte_before(Call& c) { *(c.output.data() - 1) = std::byte{0}; }
void zero_byte_after(Call& c) { *end_of(c.output) = std::byte{0}; }

// A flag that the library keeps a few cache lines past the data.
void set_flag_far_after(Call& c) { end_of(c.output)[248] ^= std::byte{1}; }
void zero_byte_after_input(Call& c) { *end_of(c.input) = std::byte{0}; }

// A copy in whole vectors. It goes unseen where both buffers have the same guard bytes.
void copy_whole_vectors(Call& c) {
  std::memcpy(end_of(c.output), end_of(c.input), (16 - c.bytes() % 16) % 16);
}

// The rank's own chunk of the input serves as scratch space.
void reduce_in_input(Call& c) {
  const std::size_t chunk = c.count / static_cast<std::size_t>(c.ranks);
  const std::size_t first = chunk * static_cast<std::size_t>(c.rank);
  std::ranges::copy(slice(c, c.output, first, chunk), slice(c, c.input, first, chunk).begin());
}

bool is_large_on_last_rank(const Call& c) { return !c.in_place && c.count > 1000 && c.on_last_rank(); }
void flip_input_bit(Call& c) { c.input[c.count / 3 * c.width] ^= std::byte{1}; }

void skip_one_element(Call& c) { leave_unwritten(c, c.count * 5 / 7, 1); }

// It goes unseen where the output starts as zeros.
void skip_zero_results(Call& c) {
  for (std::size_t i = 0; i < c.count; ++i) {
    if (is_zero(slice(c, c.output, i, 1))) leave_unwritten(c, i, 1);
  }
}

// A cached plan that also caches its result. It goes unseen where a shape always gets the same data.
bool is_small(const Call& c) { return c.bytes() <= 4 * kib; }
void replay_earlier_result(Call& c) {
  using Shape = std::tuple<MPI_Datatype, MPI_Op, std::size_t, int>;
  thread_local std::map<Shape, std::vector<std::byte>> results;
  auto& earlier = results[{c.type, c.op, c.bytes(), c.ranks}];
  if (earlier.empty()) earlier.assign(c.output.begin(), c.output.end());
  std::ranges::copy(earlier, c.output.begin());
}

// The last bytes of a staging buffer are sent before they are refreshed.
void send_stale_tail(Call& c) {
  thread_local std::vector<std::byte> staged;
  if (staged.size() == c.bytes()) {
    const std::size_t length = std::min<std::size_t>(c.bytes(), 8);
    std::ranges::copy(std::span{staged}.last(length), c.contribution.last(length).begin());
  }
  staged = c.old_input;
}

bool is_out_of_place_sum(const Call& c) { return !c.in_place && c.op == MPI_SUM; }
void add_old_output(Call& c) {
  std::size_t i = 0;
  const auto add_old = [&]<class T>(T x) { return add(x, elements<T>(c.old_output)[i++]); };
  transform_integers(c, c.output, add_old);
  transform_floats(c, c.output, add_old);
}

void withhold_all(Call& c) { withhold(c, 0, to_end); }
void withhold_one_element(Call& c) { withhold(c, c.count / 2, 1); }
bool compares_on_rank_2(const Call& c) { return c.compares() && c.rank == 2; }
bool multiplies_on_rank_1(const Call& c) { return c.op == MPI_PROD && c.rank == 1; }

bool sums_on_rank_0(const Call& c) { return c.op == MPI_SUM && c.ranks > 1 && c.rank == 0; }
void double_first_chunk(Call& c) {
  const auto chunk = slice(c, c.contribution, 0, c.count / static_cast<std::size_t>(c.ranks));
  const auto twice = [](auto x) { return add(x, x); };
  transform_integers(c, chunk, twice);
  transform_floats(c, chunk, twice);
}

// Pipeline slots arrive out of order. It goes unseen where the data repeats in tiles.
bool has_three_slots(const Call& c) { return c.bytes() >= 192 * kib; }
void swap_slots(Call& c) {
  std::ranges::swap_ranges(c.output.subspan(64 * kib, 64 * kib), c.output.subspan(128 * kib, 64 * kib));
}

bool is_packed_pair(const Call& c) { return c.width == 2 && c.count >= 2; }
void swap_last_pair(Call& c) {
  const std::size_t first = c.count / 2 * 2 - 2;
  std::ranges::swap_ranges(slice(c, c.output, first, 1), slice(c, c.output, first + 1, 1));
}

// Two ranks disagree on who takes the remainder of an uneven split.
bool splits_unevenly(const Call& c) {
  return on_last_rank(c) && c.count % static_cast<std::size_t>(c.ranks) != 0;
}
void shift_last_chunk(Call& c) {
  const auto chunk = slice(c, c.output, c.count - c.count / static_cast<std::size_t>(c.ranks), to_end);
  if (!chunk.empty()) std::memmove(chunk.data(), chunk.data() - c.width, chunk.size());
}

}  // namespace

std::vector<Fault> memory_faults() {
  return {
      {.name = "writes_before_output", .when = on_last_rank, .after = zero_byte_before},
      {.name = "writes_after_output", .when = on_last_rank, .after = zero_byte_after},
      {.name = "writes_far_after_output", .when = on_last_rank, .after = set_flag_far_after},
      {.name = "writes_after_input", .when = is_out_of_place, .after = zero_byte_after_input},
      {.name = "copies_past_the_end", .when = is_out_of_place, .after = copy_whole_vectors},
      {.name = "input_used_as_scratch", .when = is_out_of_place, .after = reduce_in_input},
      {.name = "input_bit_flipped", .when = is_large_on_last_rank, .after = flip_input_bit},
      {.name = "one_element_unwritten", .when = is_large_on_last_rank, .after = skip_one_element},
      {.name = "zeros_unwritten", .when = is_out_of_place, .after = skip_zero_results},
      {.name = "stale_result", .when = is_small, .after = replay_earlier_result},
      {.name = "stale_contribution", .when = on_last_rank, .before = send_stale_tail},
      {.name = "accumulates_into_output", .when = is_out_of_place_sum, .after = add_old_output},
      {.name = "rank_dropped_from_one_element", .when = on_last_rank, .before = withhold_one_element},
      {.name = "rank_dropped_from_min_max", .when = compares_on_rank_2, .before = withhold_all},
      {.name = "rank_dropped_from_prod", .when = multiplies_on_rank_1, .before = withhold_all},
      {.name = "rank_doubled", .when = sums_on_rank_0, .before = double_first_chunk},
      {.name = "blocks_swapped", .when = has_three_slots, .after = swap_slots},
      {.name = "packed_pair_swapped", .when = is_packed_pair, .after = swap_last_pair},
      {.name = "block_shifted", .when = splits_unevenly, .after = shift_last_chunk},
  };
}

}  // namespace faulty_mpi
