// The values of --env-matrix, and the combinations that they stand for.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dtest {

struct Assignment {
  std::string name;
  std::optional<std::string> value;  ///< None unsets the variable.
};

/// An empty one leaves the environment as it is.
using Combination = std::vector<Assignment>;

/// A product that grows by one option at a time. Adding throws UsageError.
class EnvMatrix {
 public:
  static constexpr std::size_t most_combinations = 64;

  /// "A=0,1", or several of those with ';' or spaces between.
  void add(const std::string& text);
  /// Takes NCCL's transports away in turn.
  void add_default();

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  /// The first variable changes slowest.
  [[nodiscard]] const std::vector<Combination>& combinations() const { return combinations_; }

 private:
  void multiply(const std::vector<std::string>& names, const std::vector<Combination>& choices);

  std::vector<std::string> names_;
  std::vector<Combination> combinations_{Combination{}};
};

/// Throws UsageError if several combinations would all give this process's children the same variables.
void require_difference(const std::vector<Combination>& combinations);

/// "A=1,B=unset", as it stands in an id. Characters that mean something there are written %XX.
std::string axes_of(const Combination& combination);

/// "env -u B A=1 " for a shell; empty if there is nothing to set.
std::string env_prefix(const Combination& combination);

/// Gives this process, and so its children, a combination's variables for as long as it lives.
class ScopedEnvironment {
 public:
  explicit ScopedEnvironment(const Combination& combination);
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment();

 private:
  Combination before_;
};

}  // namespace dtest
