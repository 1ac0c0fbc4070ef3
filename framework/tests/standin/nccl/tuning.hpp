#pragma once

#include <array>
#include <optional>

#include "common/path.hpp"
#include "nccl/restrictions.hpp"
#include "nccl/topology.hpp"

namespace standin {

enum class Kind;

/// What a path is chosen by.
struct Workload {
  Kind kind;
  std::size_t bytes;  ///< Of the larger buffer.
  bool nvls_can;      ///< Whether NVLS has the type and the op.
  bool scales;        ///< Whether the op is Avg or PreMulSum.
};

/// The paths that a communicator of several ranks has, and which of them a collective takes.
/// It switches paths at the sizes where NCCL 2.28 does for 8 H100 on one host, and for 16 on two.
class Tuning {
 public:
  Tuning() = default;
  Tuning(const Restrictions& restrictions, const Topology& topology);

  /// Whether the path has a bandwidth in the table that NCCL makes at the start. From 2.31, so has one
  /// that the variables or the rule for LL128 exclude.
  [[nodiscard]] bool lists(Kind kind, Path path) const;

  /// Empty if NCCL refuses the collective.
  [[nodiscard]] std::optional<Path> choose(const Workload& workload) const;

 private:
  /// A bit for each path.
  using Paths = unsigned;

  [[nodiscard]] Path preferred(const Workload& workload, Paths usable) const;

  std::array<Paths, function_names.size()> listed_{};
  std::array<Paths, function_names.size()> offered_{};
  std::array<Paths, function_names.size()> fall_back_{};
  bool one_host_ = true;
  bool prefers_nvls_ = false;
};

}  // namespace standin
