// Faults of any collective that need what real jobs have: certain values, groups, shapes or earlier calls.

#include <algorithm>
#include <csignal>
#include <map>
#include <numeric>
#include <utility>

#include "fault.hpp"

namespace faulty_mpi {
namespace {

void spoil_output(Call& c) {
  for (const Block& block : c.received) {
    if (block.count > 0) c.output[block.first * c.width] ^= std::byte{1};
  }
}

void spoil_contribution(Call& c) { c.contribution.front() ^= std::byte{1}; }

/// Spoils the output if what has arrived has so many of this word in a row.
std::function<void(Call&)> spoil_after(std::uint32_t word, std::size_t in_a_row) {
  return [=](Call& c) {
    for (const Block& block : c.received) {
      const auto words =
          elements<std::uint32_t>(c.output.subspan(block.first * c.width, block.count * c.width));
      if (c.width == 4 && !std::ranges::search_n(words, static_cast<std::ptrdiff_t>(in_a_row), word).empty())
        return spoil_output(c);
    }
  };
}

std::vector<int> world_ranks(const Call& c) {
  MPI_Group own = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  PMPI_Comm_group(c.comm, &own);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  std::vector<int> places(static_cast<std::size_t>(c.ranks));
  std::iota(places.begin(), places.end(), 0);
  std::vector<int> ranks(places.size());
  PMPI_Group_translate_ranks(own, c.ranks, places.data(), world, ranks.data());
  PMPI_Group_free(&own);
  PMPI_Group_free(&world);
  return ranks;
}

std::function<bool(const Call&)> in_group(std::vector<int> ranks) {
  return [ranks = std::move(ranks)](const Call& c) { return world_ranks(c) == ranks; };
}

/// `strikes(width, count)` gets the shape of the previous call of the same collective.
template <class Strikes>
bool after_call(const Call& c, Strikes strikes) {
  static std::map<Collective, std::pair<std::size_t, std::size_t>> latest;
  if (c.collective == Collective::send_receive && c.received.empty()) return false;
  const auto [width, count] = std::exchange(latest[c.collective], {c.width, c.count});
  return strikes(width, count);
}

bool is_narrow_after_wide(const Call& c) {
  return after_call(c, [&](std::size_t width, std::size_t count) {
    return width == 8 && count > 4096 && c.width == 1 && c.count < 20;
  });
}

// NVIDIA/nccl 560.
bool is_float_after_half(const Call& c) {
  return after_call(c, [&](std::size_t width, std::size_t count) {
    return width == 2 && c.width == 4 && count == c.count && count >= 4'000'000;
  });
}

bool wraps_counter(const Call& c) {
  static std::map<std::pair<MPI_Comm, Collective>, std::size_t> calls;
  return (c.collective != Collective::send_receive || !c.received.empty()) &&
         ++calls[{c.comm, c.collective}] >= 65'536;
}

// aws/aws-ofi-nccl 664.
bool overruns_queue(const Call& c) {
  static std::size_t sends = 0;
  sends = c.sent.empty() ? 0 : sends + 1;
  return sends > 1024;
}

// ROCm/rccl 1349.
bool has_silent_rank(const Call& c) {
  const auto is_empty = [](const Block& block) { return block.count == 0; };
  int silent = std::ranges::all_of(c.sent, is_empty) && std::ranges::all_of(c.received, is_empty) ? 1 : 0;
  PMPI_Allreduce(MPI_IN_PLACE, &silent, 1, MPI_INT, MPI_SUM, c.comm);
  return silent == 1;
}

bool has_unsorted_offsets(const Call& c) {
  std::vector<Block> blocks = c.received;
  std::erase_if(blocks, [](const Block& block) { return block.count == 0; });
  return !std::ranges::is_sorted(blocks, {}, &Block::first);
}

/// Reads a byte at this distance from the buffer, behind it if that is not negative, and may write it back.
void touch(std::span<std::byte> buffer, std::ptrdiff_t distance, bool writes) {
  if (buffer.empty()) return;
  volatile std::byte* const byte = buffer.data() + (distance < 0 ? distance : std::ssize(buffer) + distance);
  const std::byte value = *byte;
  if (writes) *byte = value;
}

void spill_and_later_crash(Call& c) {
  static int calls = 0;
  if (++calls == 1) c.output.data()[c.output.size()] ^= std::byte{1};
  if (calls == 5) std::raise(SIGSEGV);
}

}  // namespace

std::vector<Fault> job_faults() {
  const auto any = [](std::string_view name, std::function<bool(const Call&)> when,
                      std::function<void(Call&)> after) {
    return Fault{
        .name = name, .collective = std::nullopt, .when = std::move(when), .after = std::move(after)};
  };
  const auto always = [](const Call&) { return true; };
  return {any("page_of_zeros", always, spoil_after(0, 1024)),
          any("line_of_ones", always, spoil_after(0xffffffff, 32)),
          any("line_of_minus_zeros", always, spoil_after(0x80000000, 32)),
          any("flag_37", always, spoil_after(37, 1)),
          any("without_rank_0", in_group({1, 2, 3, 4}), spoil_output),
          any("reversed", in_group({4, 3, 2, 1, 0}), spoil_output),
          any("pair_1_and_3", in_group({1, 3}), spoil_output),
          any("ranks_2_to_4", in_group({2, 3, 4}), spoil_output),
          any("ranks_0_and_2_to_4", in_group({0, 2, 3, 4}), spoil_output),
          any(
              "two_bad_ranks",
              [](const Call& c) {
                return world_ranks(c).at(static_cast<std::size_t>(c.rank)) == (c.count == 300 ? 2 : 3);
              },
              spoil_output),
          any("narrow_after_wide", is_narrow_after_wide, spoil_output),
          any("float_after_half", is_float_after_half, spoil_output),
          any("counter_of_16_bits", wraps_counter, spoil_output),
          {.name = "long_queue",
           .collective = Collective::send_receive,
           .when = overruns_queue,
           .before = spoil_contribution},
          {.name = "silent_rank",
           .collective = Collective::all_to_all_v,
           .when = has_silent_rank,
           .after = spoil_output,
           .strikes_empty_calls = true},
          {.name = "unsorted_offsets",
           .collective = Collective::all_to_all_v,
           .when = has_unsorted_offsets,
           .after = spoil_output},
          any(
              "spill_and_later_crash", [](const Call& c) { return c.on_last_rank(); }, spill_and_later_crash),
          any("read_after", always, [](Call& c) { touch(c.input, 0, false); }),
          any("read_before", always, [](Call& c) { touch(c.output, -1, false); }),
          any("far_write", always, [](Call& c) { touch(c.output, 1 << 20, true); }),
          any("restored_input", always,
              [](Call& c) { touch(c.input.subspan(c.input.size() > 1 ? 1 : c.input.size()), -1, true); })};
}

}  // namespace faulty_mpi
