// What came of one job that made a script's calls.
#pragma once

#include <map>
#include <numeric>

#include "core/script.hpp"

namespace dtest::reproduce {

/// The section of that job's journal.
inline constexpr const char* showing_section = "showing";

/// The rest describes the first wrong call.
struct Showing {
  enum class Symptom : std::uint8_t {
    output,
    changed_input,
    unused_output,
    margin,
    fence,
    error,
    crash,
    hang
  };

  std::uint64_t wrong_rounds = 0;
  std::uint64_t round = 0;
  std::size_t step = 0;
  std::uint64_t index = 0;  ///< In the step's data, of what went wrong.
  Symptom symptom = Symptom::output;
  std::map<std::string, std::string> variables = {};  ///< With which a program gets the script's algorithm.

  [[nodiscard]] bool is_wrong_data() const { return symptom < Symptom::error; }
};

void to_json(Json& json, const Showing& showing);
void from_json(const Json& json, Showing& showing);

/// The steps that start before any of them is checked, from the one at `first` on.
inline std::size_t section_end(const CallScript& script, std::size_t first) {
  std::size_t end = first + 1;
  while (end < script.steps.size() && script.steps[first].section != 0 &&
         script.steps[end].section == script.steps[first].section)
    ++end;
  return end;
}

/// Outside a group, the ranks below this number receive before they send, so that no ring deadlocks.
inline int early_receivers(const Call& call, int ranks) { return std::gcd(call.root, ranks); }

}  // namespace dtest::reproduce
