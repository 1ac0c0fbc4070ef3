// Which of the algorithms and protocols that the user asked for have really been tested.
#pragma once

#include <map>
#include <optional>

#include <dtest/sweep.hpp>
#include "core/result.hpp"
#include "runner/variant.hpp"

namespace dtest {

/// Groups of one, empty calls and messages pass with any algorithm, even one that the hardware lacks.
class ForcedChoices {
 public:
  /// Whether the library has to choose an algorithm for it.
  static bool needs_one(const Call& call, int ranks);

  /// The library made such a call, or turned it down.
  void note(Variant variant, bool made);

  /// For the choices that were always turned down. Beside one that was tested, they count only if
  /// `each_counts`.
  [[nodiscard]] std::optional<Failure> untested(const Scope& scope, bool each_counts) const;

 private:
  std::map<Variant, bool> made_;
};

}  // namespace dtest
