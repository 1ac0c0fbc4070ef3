// World's collectives: checking their arguments, so that no backend has to.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/calls.hpp"
#include "core/format.hpp"
#include "world/team.hpp"

namespace dtest {
namespace {

using detail::Team;

bool fits(Dtype dtype, double scalar) {
  const Format format = format_of(dtype);
  const double limit = std::ldexp(1, static_cast<int>(format.digits()));
  return format.is_float ||
         (scalar == std::floor(scalar) && scalar < limit && scalar >= (format.is_signed ? -limit : 0));
}

std::uintptr_t address_of(const View& view) { return reinterpret_cast<std::uintptr_t>(view.data); }

bool overlap(const View& a, const View& b) {
  return address_of(a) < address_of(b) + b.bytes() && address_of(b) < address_of(a) + a.bytes();
}

/// Makes an Operation of a call's arguments, or throws Error.
class CheckedCall {
 public:
  CheckedCall(Team& team, Collective collective, View input, View output, Place place)
      : team_(team), place_(place), operation_{{collective}, input, output} {}

  CheckedCall& op(Op how) {
    operation_.call.op = how;
    if (is_scan(operation_.call.collective) && how > Op::max)
      refuse("a scan has only sum, prod, min and max");
    const View& input = operation_.input;
    if (how == Op::premulsum && !fits(input.dtype, input.scalar))
      refuse(fmt::format("the scalar {} is no {}", input.scalar, name(input.dtype)));
    return *this;
  }

  CheckedCall& scaled_by(const View& scalar) {
    if (scalar.count != 1 || scalar.dtype != operation_.input.dtype)
      refuse(fmt::format("the scalar must be one {}", name(operation_.input.dtype)));
    operation_.call.op = Op::premulsum;
    operation_.device_scalar = scalar.data;
    return *this;
  }

  CheckedCall& root(int rank) {
    if (rank < 0 || rank >= team_.size())
      refuse(fmt::format("there is no rank {}, only 0 to {}", rank, team_.size() - 1));
    operation_.call.root = rank;
    return *this;
  }

  CheckedCall& blocks(const Blocks& sent, const Blocks& received) {
    check_blocks(operation_.sent = sent, operation_.input, "input");
    check_blocks(operation_.received = received, operation_.output, "output");
    require_apart(received);
    return *this;
  }

  /// Each rank's part of the larger buffer.
  CheckedCall& shares(const Blocks& all) {
    const bool of_input = input_has_blocks(operation_.call.collective);
    const View& whole = of_input ? operation_.input : operation_.output;
    check_blocks(of_input ? operation_.sent = all : operation_.received = all, whole,
                 of_input ? "input" : "output");
    require_apart(all);
    share_ = all[static_cast<std::size_t>(team_.rank())];
    if (const std::size_t own = (of_input ? operation_.output : operation_.input).count; own != share_.count)
      refuse(fmt::format("this rank's block has {} elements, and its {} has {}", share_.count,
                         of_input ? "output" : "input", own));
    if (!of_input) return *this;
    std::size_t end = 0;
    for (const Block& block : all) end = block.offset == end ? end + block.count : SIZE_MAX;
    if (end != whole.count) refuse("the blocks must fill the input, in the order of the ranks");
    return *this;
  }

  void submit() {
    Call& call = operation_.call;
    const View& input = operation_.input;
    const View& output = operation_.output;
    const bool is_root = team_.rank() == call.root;
    const bool reads = call.collective != Collective::recv && (is_root || !only_root_sends(call.collective));
    const bool writes =
        call.collective != Collective::send && (is_root || !only_root_receives(call.collective));
    if ((reads && input.count > 0 && input.data == nullptr) ||
        (writes && output.count > 0 && output.data == nullptr))
      refuse("a buffer is null");

    const bool by_input = reads && !(writes && input_has_blocks(call.collective));
    call.dtype = by_input ? input.dtype : output.dtype;
    call.count = by_input ? input.count : output.count / blocks_in(output_has_blocks(call.collective));
    if (is_uneven(call.collective)) call.count = 0;
    const bool transposes = call.collective == Collective::all_to_all && call.count > 0 &&
                            !team_.context.services.backend.why_without(Extension::in_place_all_to_all);
    operation_.in_place = (has_in_place_form(call.collective) || transposes) &&
                          address_of(input) + own_block(input_has_blocks(call.collective)) ==
                              address_of(output) + own_block(output_has_blocks(call.collective));
    if (reads && writes) check_both();
    team_.context.dispatcher.submit(team_, std::move(operation_), place_);
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    throw Error(fmt::format("{} at {}: {}", name(operation_.call.collective), describe(place_), why));
  }

  [[nodiscard]] std::size_t blocks_in(bool has_blocks) const {
    return has_blocks ? static_cast<std::size_t>(team_.size()) : 1;
  }

  void require_apart(Blocks blocks) const {
    std::erase_if(blocks, [](const Block& block) { return block.count == 0; });
    std::ranges::sort(blocks, {}, &Block::offset);
    const auto runs_into = [](const Block& a, const Block& b) { return a.offset + a.count > b.offset; };
    if (std::ranges::adjacent_find(blocks, runs_into) != blocks.end())
      refuse(fmt::format("two blocks of the {} overlap",
                         reduces(operation_.call.collective) ? "input" : "output"));
  }

  [[nodiscard]] std::size_t own_block(bool has_blocks) const {
    if (has_blocks && has_shares(operation_.call.collective))
      return share_.offset * size_of(operation_.call.dtype);
    return has_blocks ? static_cast<std::size_t>(team_.rank()) * operation_.call.count *
                            size_of(operation_.call.dtype)
                      : 0;
  }

  void check_blocks(const Blocks& blocks, const View& buffer, const char* which) const {
    if (std::ssize(blocks) != team_.size())
      refuse(fmt::format("the {} has {} blocks for {} ranks", which, blocks.size(), team_.size()));
    for (const auto [offset, count] : blocks) {
      if (offset > buffer.count || count > buffer.count - offset)
        refuse(fmt::format("a block of {} at offset {} is outside the {}, which has {} elements", count,
                           offset, which, buffer.count));
    }
  }

  void check_both() const {
    const Collective collective = operation_.call.collective;
    const View& input = operation_.input;
    const View& output = operation_.output;
    const std::size_t from = blocks_in(input_has_blocks(collective));
    const std::size_t to = blocks_in(output_has_blocks(collective));
    const std::size_t count = operation_.call.count;
    const bool shaped = is_uneven(collective) || (input.count == from * count && output.count == to * count);
    if (input.dtype != output.dtype || !shaped) {
      refuse(fmt::format(
          "the input is {} of {}, and the output {} of {}{}", input.count, name(input.dtype), output.count,
          name(output.dtype),
          shaped || from * to == 1 ? "" : fmt::format("; they hold {} and {} equal blocks", from, to)));
    }
    const bool is_remote = collective == Collective::put && operation_.call.root != team_.rank();
    const bool is_empty = input.count == 0 || output.count == 0;
    if (!is_empty && overlap(input, output) && !operation_.in_place && !is_remote)
      refuse(has_in_place_form(collective) ? "the buffers overlap in part"
                                           : "the buffers overlap, and it has no in-place form");
  }

  Team& team_;
  Place place_;
  Operation operation_;
  Block share_;  ///< This rank's, in a call with shares.
};

}  // namespace

void World::all_reduce(View input, View output, Op op, Place place) {
  CheckedCall{*team_, Collective::all_reduce, input, output, place}.op(op).submit();
}

void World::broadcast(View input, View output, int root, Place place) {
  CheckedCall{*team_, Collective::broadcast, input, output, place}.root(root).submit();
}

void World::reduce(View input, View output, Op op, int root, Place place) {
  CheckedCall{*team_, Collective::reduce, input, output, place}.op(op).root(root).submit();
}

void World::all_gather(View input, View output, Place place) {
  CheckedCall{*team_, Collective::all_gather, input, output, place}.submit();
}

void World::reduce_scatter(View input, View output, Op op, Place place) {
  CheckedCall{*team_, Collective::reduce_scatter, input, output, place}.op(op).submit();
}

void World::all_to_all(View input, View output, Place place) {
  CheckedCall{*team_, Collective::all_to_all, input, output, place}.submit();
}

void World::all_to_all_v(View input, const Blocks& sent, View output, const Blocks& received, Place place) {
  CheckedCall{*team_, Collective::all_to_all_v, input, output, place}.blocks(sent, received).submit();
}

void World::all_gather_v(View input, View output, const Blocks& received, Place place) {
  CheckedCall{*team_, Collective::all_gather_v, input, output, place}.shares(received).submit();
}

void World::reduce_scatter_v(View input, const Blocks& sent, View output, Op op, Place place) {
  CheckedCall{*team_, Collective::reduce_scatter_v, input, output, place}.op(op).shares(sent).submit();
}

void World::scan(View input, View output, Op op, Place place) {
  CheckedCall{*team_, Collective::scan, input, output, place}.op(op).submit();
}

void World::exscan(View input, View output, Op op, Place place) {
  CheckedCall{*team_, Collective::exscan, input, output, place}.op(op).submit();
}

void World::gather(View input, View output, int root, Place place) {
  CheckedCall{*team_, Collective::gather, input, output, place}.root(root).submit();
}

void World::scatter(View input, View output, int root, Place place) {
  CheckedCall{*team_, Collective::scatter, input, output, place}.root(root).submit();
}

void World::send(View input, int to, Place place) {
  CheckedCall{*team_, Collective::send, input, {}, place}.root(to).submit();
}

void World::recv(View output, int from, Place place) {
  CheckedCall{*team_, Collective::recv, {}, output, place}.root(from).submit();
}

void World::send_recv(View input, int to, View output, int from, Place place) {
  if (overlap(input, output))
    throw Error(fmt::format("send_recv at {}: the buffers overlap", describe(place)));
  group([&] {
    send(input, to, place);
    recv(output, from, place);
  });
}

void World::all_reduce_scaled(View input, View output, View scalar, Place place) {
  team_->skip_without(Extension::device_scalar);
  CheckedCall{*team_, Collective::all_reduce, input, output, place}.scaled_by(scalar).submit();
}

void World::put(View source, int to, View target, Place place) {
  CheckedCall{*team_, Collective::put, source, target, place}.root(to).submit();
}

void World::signal(int to, Place place) {
  const View nothing{.dtype = Dtype::uint8};
  CheckedCall{*team_, Collective::signal, nothing, nothing, place}.root(to).submit();
}

void World::wait_signals(const std::vector<int>& from, Place place) {
  if (from.empty()) return;
  Operation operation{.call = {Collective::wait_signals, Dtype::uint8, Op::sum, from.size(), from.front()},
                      .signals = std::vector<int>(static_cast<std::size_t>(size()))};
  for (const int peer : from) {
    if (peer < 0 || peer >= size())
      throw Error(fmt::format("wait_signals at {}: there is no rank {}, only 0 to {}", describe(place), peer,
                              size() - 1));
    ++operation.signals[static_cast<std::size_t>(peer)];
  }
  team_->context.dispatcher.submit(*team_, std::move(operation), place);
}

void World::with_kernel(const std::string& kernel, const std::function<void()>& body) {
  team_->skip_without(Extension::kernel_choice);
  team_->context.dispatcher.with_kernel(kernel, body);
}

void World::library_barrier(Place place) {
  team_->context.dispatcher.submit(*team_, {{Collective::barrier, Dtype::uint8}}, place);
}

void World::copy(View from, View to, Place place) {
  if (from.bytes() != to.bytes() || overlap(from, to)) {
    throw Error(fmt::format("copy at {}: the buffers must be apart and of one size, and have {} and {} bytes",
                            describe(place), from.bytes(), to.bytes()));
  }
  team_->context.dispatcher.copy(from, to, place);
}

void World::delay(double seconds, Place place) { team_->context.dispatcher.delay(seconds, place); }

}  // namespace dtest
