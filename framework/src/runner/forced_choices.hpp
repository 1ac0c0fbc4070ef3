// Which of the algorithms and protocols that the user asked for have really been tested.
#pragma once

#include <map>
#include <optional>

#include <dtest/backend.hpp>
#include <dtest/sweep.hpp>
#include "core/result.hpp"
#include "runner/variant.hpp"

namespace dtest {

/// Whether the path has the algorithm and the protocol that `setup` forces, if it does.
bool is_allowed_by(const CommSetup& setup, const Path& path);

/// Groups of one, empty calls and messages pass with any algorithm, even one that the hardware lacks.
class ForcedChoices {
 public:
  /// The library made a call that needs an algorithm as it was told, or turned it down, or took another path.
  void note(Variant variant, bool made);

  /// For the choices that were always turned down. Beside one that was tested, they count only if
  /// `each_counts`.
  [[nodiscard]] std::optional<Failure> untested(const Scope& scope, bool each_counts) const;

 private:
  std::map<Variant, bool> made_;
};

}  // namespace dtest
