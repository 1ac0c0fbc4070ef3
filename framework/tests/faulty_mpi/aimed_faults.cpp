// Kinds of damage that can be aimed at any collective, rank and extent. Each passes over the calls in which
// it could not do what its name says.

#include "aimed_faults.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <limits>
#include <map>
#include <thread>
#include <tuple>
#include <utility>

#include "aim.hpp"
#include "damage.hpp"

namespace faulty_mpi {
namespace {

using Bytes = std::span<std::byte>;
using Suits = bool (*)(const Call&);
using Harm = void (*)(const Call&, Bytes part);

bool always(const Call& /*call*/) { return true; }
bool is_sum(const Call& c) { return c.op == MPI_SUM; }
bool is_known_reduction(const Call& c) { return c.reduces() && c.number != Number::opaque; }
bool is_float_sum(const Call& c) { return is_sum(c) && c.is_floating(); }
bool is_integer_sum(const Call& c) { return is_sum(c) && c.is_integer(); }

Bytes bytes_of(const Call& c, Bytes buffer, const Block& part) {
  return slice(c, buffer, part.first, part.count);
}

void need_side(const Aim& aim, Side side) {
  if (aim.side != side)
    refuse(side == Side::sender ? "this kind needs FAULTY_MPI_SIDE=sender"
                                : "this kind needs FAULTY_MPI_SIDE=receiver");
}

/// Runs `harm` on what the rank is about to send, or on what it has just received.
template <class HarmBuffer>
Fault on_buffer(const Aim& aim, Suits suits, const HarmBuffer& harm) {
  const bool sender = aim.side == Side::sender;
  Fault fault{.when = [=](const Call& c) {
    return aim.hits(c) && suits(c) && !(sender ? c.input : c.output).empty();
  }};
  if (sender) {
    fault.before = [=](Call& c) { harm(c, c.contribution, c.sent); };
  } else {
    fault.after = [=](Call& c) { harm(c, c.output, c.received); };
  }
  return fault;
}

Fault on_parts(const Aim& aim, Suits suits, Harm harm) {
  return on_buffer(aim, suits, [=](Call& c, Bytes buffer, const std::vector<Block>& blocks) {
    for (const Block& part : aim.parts_of(blocks)) harm(c, bytes_of(c, buffer, part));
  });
}

/// Every rank joins a second reduction that `start` begins, and `harm` spoils the struck rank's output with
/// it.
template <class Start, class HarmPart>
Fault with_second_reduction(const Aim& aim, Suits suits, const Start& start, HarmPart harm) {
  need_side(aim, Side::receiver);
  return {.when = suits, .before = start, .after = [=](Call& c) {
            if (!aim.hits(c)) return;
            for (const Block& part : aim.parts_of(c.received)) harm(c, part);
          }};
}

/// Spoils one rank's contribution: the sender's own for all receivers, or the peer's for one receiver.
Fault on_contribution(const Aim& aim, Harm harm) {
  if (aim.side == Side::sender) return on_parts(aim, is_known_reduction, harm);
  if (!aim.peer) refuse("on the receiver's side this kind needs FAULTY_MPI_PEER");
  const auto start = [=](Call& c) {
    c.side_copy = c.old_input;
    if (c.rank == aim.peer) harm(c, c.side_copy);
    start_side_reduction(c);
  };
  return with_second_reduction(aim, is_known_reduction, start, [](Call& c, const Block& part) {
    std::ranges::copy(slice(c, c.side_copy, c.first_of_result() + part.first, part.count),
                      bytes_of(c, c.output, part).begin());
  });
}

void count_twice(const Call& c, Bytes part) {
  const auto twice = [&]<class T>(T x) {
    if (c.op != MPI_PROD) return is_sum(c) ? add(x, x) : x;
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    return static_cast<T>(static_cast<Wide>(x) * static_cast<Wide>(x));
  };
  transform_integers(c, part, twice);
  transform_floats(c, part, twice);
}

/// The same bit of each element, as on a bad data line.
void flip_bit(const Call& c, Bytes part) {
  const std::size_t bit = draw(c.width * 8);
  for (std::size_t i = bit / 8; i < part.size(); i += c.width) part[i] ^= std::byte{1} << bit % 8;
}

void fill_with_garbage(const Call& /*call*/, Bytes part) {
  for (std::byte& byte : part) byte ^= static_cast<std::byte>(1 + draw(255));
}

void narrow(const Call& c, Bytes part) {
  round_to_float32(c, part);
  round_to_bfloat16(c, part);
}

/// An average reaches MPI as a sum, so n times the sum ends up as an unscaled average.
void undo_scaling(const Call& c, Bytes part) {
  transform_floats(c, part, [&]<class T>(T x) { return x * static_cast<T>(c.ranks); });
}

/// A saturating store through an integer of half the width.
void clamp_to_half_width(const Call& c, Bytes part) {
  transform_integers(c, part, []<class T>(T x) {
    constexpr int shift = 4 * sizeof(T);
    return std::clamp<T>(x, std::numeric_limits<T>::min() >> shift, std::numeric_limits<T>::max() >> shift);
  });
}

void hang(const Call& /*call*/, Bytes /*part*/) {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

template <int Signal>
void raise_signal(const Call& /*call*/, Bytes /*part*/) {
  std::raise(Signal);
}

Fault unwritten(const Aim& aim) {
  need_side(aim, Side::receiver);
  // In place the output holds the input, so that leaving it is another fault.
  const auto suits = [](const Call& c) { return !c.in_place; };
  return on_buffer(aim, suits, [=](Call& c, Bytes, const std::vector<Block>& blocks) {
    for (const Block& part : aim.parts_of(blocks)) leave_unwritten(c, part.first, part.count);
  });
}

/// A staging buffer that is used before it is refreshed. Messages have one for each peer.
Fault stale(const Aim& aim, bool only_same_shape) {
  return on_buffer(aim, always, [=](Call& c, Bytes buffer, const std::vector<Block>& blocks) {
    using Shape = std::tuple<MPI_Comm, MPI_Datatype, MPI_Op, int, std::size_t>;
    thread_local std::map<int, std::pair<Shape, std::vector<std::byte>>> staged;
    const Shape shape{c.comm, c.type, c.op, c.root, buffer.size()};
    const int slot = c.collective == Collective::send_receive ? blocks.front().peer : everyone;
    auto [old_shape, old] = std::exchange(staged[slot], {shape, {buffer.begin(), buffer.end()}});
    if (only_same_shape && old_shape != shape) return;
    for (const Block& part : aim.parts_of(blocks))
      std::ranges::copy(bytes_of(c, old, part), bytes_of(c, buffer, part).begin());
  });
}

/// The peer's block changes places with the next. A buffer of one block has its halves swapped.
Fault swapped(const Aim& aim) {
  return on_buffer(aim, always, [=](Call& c, Bytes buffer, const std::vector<Block>& blocks) {
    const auto first = aim.peer ? std::ranges::find(blocks, *aim.peer, &Block::peer) : blocks.begin();
    if (aim.parts_of(blocks).empty()) return;
    if (blocks.size() == 1) {
      const std::size_t half = blocks[0].count / 2;
      std::ranges::swap_ranges(slice(c, buffer, blocks[0].first, half),
                               slice(c, buffer, blocks[0].first + half, half));
    } else if (first != blocks.end()) {
      const Block& next = first + 1 == blocks.end() ? blocks.front() : first[1];
      std::ranges::swap_ranges(bytes_of(c, buffer, *first), bytes_of(c, buffer, next));
    }
  });
}

/// An offset that is wrong by 3 elements, which wrap around.
void shift(const Call& c, Bytes part) {
  const auto distance = static_cast<std::ptrdiff_t>(3 * c.width);
  if (std::ssize(part) > distance) std::ranges::rotate(part, part.begin() + distance);
}

/// A reduce-scatter that delivers the next rank's share.
Fault wrong_share(const Aim& aim) {
  const auto suits = [](const Call& c) { return c.collective == Collective::reduce_scatter; };
  const auto start = [](Call& c) {
    c.side_copy = c.old_input;
    start_side_reduction(c);
  };
  return with_second_reduction(aim, suits, start, [](Call& c, const Block& part) {
    const std::size_t share = c.count * static_cast<std::size_t>((c.rank + 1) % c.ranks);
    std::ranges::copy(slice(c, c.side_copy, share + part.first, part.count),
                      bytes_of(c, c.output, part).begin());
  });
}

void start_true_sum(Call& c) {
  const auto record = [&](auto x) {
    c.side_data.push_back(static_cast<double>(x));
    return x;
  };
  transform_integers(c, c.old_input, record);
  transform_floats(c, c.old_input, record);
  start_side_sum(c);
}

std::span<const double> true_sum(const Call& c, const Block& part) {
  return std::span{c.side_data}.subspan(c.first_of_result() + part.first, part.count);
}

/// Sums stop at the ends of the type where they should wrap. A double holds true sums of up to 32 bits.
Fault saturated(const Aim& aim) {
  const auto suits = [](const Call& c) { return is_integer_sum(c) && c.width <= 4; };
  return with_second_reduction(aim, suits, start_true_sum, [](Call& c, const Block& part) {
    auto sum = true_sum(c, part).begin();
    transform_integers(c, bytes_of(c, c.output, part), [&]<class T>(T) {
      return std::clamp(*sum++, static_cast<double>(std::numeric_limits<T>::min()),
                        static_cast<double>(std::numeric_limits<T>::max()));
    });
  });
}

Fault rounded_differently(const Aim& aim) {
  const auto suits = [](const Call& c) { return is_sum(c) && c.is(Number::floating, 4); };
  return with_second_reduction(aim, suits, start_true_sum, [](Call& c, const Block& part) {
    round_the_other_way(elements<float>(bytes_of(c, c.output, part)), true_sum(c, part));
  });
}

/// Runs `harm` on the caller's own input or output after the call. In place, their edges are not their own.
template <class HarmBuffer>
Fault on_callers_buffer(const Aim& aim, const HarmBuffer& harm) {
  const auto buffer = [=](const Call& c) { return aim.side == Side::sender ? c.input : c.output; };
  return {.when = [=](const Call& c) { return aim.hits(c) && !c.in_place && !buffer(c).empty(); },
          .after = [=](Call& c) { harm(c, buffer(c)); }};
}

Fault written_outside(const Aim& aim, bool before) {
  return on_callers_buffer(aim, [=](Call& c, Bytes buffer) {
    const std::size_t length = aim.extent == Extent::element ? c.width : 64;
    fill_with_garbage(c, {before ? buffer.data() - length : buffer.data() + buffer.size(), length});
  });
}

Fault changed_input(const Aim& aim) {
  need_side(aim, Side::sender);
  return on_callers_buffer(aim, [=](Call& c, Bytes input) {
    for (const Block& part : aim.parts_of(c.sent)) fill_with_garbage(c, bytes_of(c, input, part));
  });
}

Fault written_unused(const Aim& aim) {
  return {.when = [=](const Call& c) { return aim.hits(c); },
          .after =
              [](Call& c) {
                for (const Bytes element : c.unused) fill_with_garbage(c, element);
              }};
}

using Make = Fault (*)(const Aim&);

std::map<std::string_view, Make> kinds() {
  return {
      {"drop", [](const Aim& aim) { return on_contribution(aim, fill_with_identity); }},
      {"double", [](const Aim& aim) { return on_contribution(aim, count_twice); }},
      {"unwritten", unwritten},
      {"stale", [](const Aim& aim) { return stale(aim, /*only_same_shape=*/true); }},
      {"leftover", [](const Aim& aim) { return stale(aim, /*only_same_shape=*/false); }},
      {"swap", swapped},
      {"shift", [](const Aim& aim) { return on_parts(aim, always, shift); }},
      {"wrong_share", wrong_share},
      {"flip", [](const Aim& aim) { return on_parts(aim, always, flip_bit); }},
      {"garbage", [](const Aim& aim) { return on_parts(aim, always, fill_with_garbage); }},
      {"narrow", [](const Aim& aim) { return on_parts(aim, always, narrow); }},
      {"unscaled", [](const Aim& aim) { return on_parts(aim, is_float_sum, undo_scaling); }},
      {"saturate", saturated},
      {"clamp", [](const Aim& aim) { return on_parts(aim, is_integer_sum, clamp_to_half_width); }},
      {"round_differently", rounded_differently},
      {"write_before", [](const Aim& aim) { return written_outside(aim, /*before=*/true); }},
      {"write_after", [](const Aim& aim) { return written_outside(aim, /*before=*/false); }},
      {"write_unused", written_unused},
      {"change_input", changed_input},
      {"hang", [](const Aim& aim) { return on_parts(aim, always, hang); }},
      {"freeze", [](const Aim& aim) { return on_parts(aim, always, raise_signal<SIGSTOP>); }},
      {"crash", [](const Aim& aim) { return on_parts(aim, always, raise_signal<SIGSEGV>); }},
  };
}

}  // namespace

std::optional<Fault> aimed_fault(std::string_view name) {
  const auto all = kinds();
  const auto kind = all.find(name);
  if (kind == all.end()) return std::nullopt;
  const Aim aim = read_aim();
  Fault fault = kind->second(aim);
  fault.name = kind->first;
  fault.collective = aim.collective;
  return fault;
}

}  // namespace faulty_mpi
