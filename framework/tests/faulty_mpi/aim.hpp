#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "call.hpp"

namespace faulty_mpi {

enum class Side { receiver, sender };
enum class Role { any, root, other };
enum class Extent { all, range, element };

/// Where a kind of damage strikes. README.md gives the variable for each member.
struct Aim {
  std::optional<Collective> collective = Collective::all_reduce;
  Side side = Side::receiver;
  bool on_this_rank = true;
  Role role = Role::any;
  std::optional<int> peer;
  Extent extent = Extent::all;
  std::size_t percent = 100;
  int fewest_ranks = 1;
  int fewest_bytes = 0;
  std::vector<int> company;

  /// With a `percent` below 100, each asking is a new draw.
  bool hits(const Call& call) const;
  /// The stretch that it strikes in each of these blocks that it strikes at all.
  std::vector<Block> parts_of(const std::vector<Block>& blocks) const;
};

/// Refuses a value that it does not know.
Aim read_aim();

/// The variable's whole number, if it is set. Refuses one outside these bounds.
std::optional<int> read_number(const char* variable, int least, int most);

/// The variable's value, or empty.
std::string_view setting(const char* variable);

}  // namespace faulty_mpi
