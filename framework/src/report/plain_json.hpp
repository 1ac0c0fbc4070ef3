// Nearly every case just passes, and building a tree for each would be most of rank 0's work.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/json.hpp"

namespace dtest {

/// Whether its JSON holds nothing but the status and the seconds.
inline bool is_plain_pass(const Outcome& outcome) {
  return outcome.status == Status::passed && std::isfinite(outcome.seconds) && outcome.reason.empty() &&
         outcome.failures.empty() && outcome.notes.empty() && !outcome.interrupted && outcome.repeats == 0 &&
         !outcome.timing && !outcome.coverage;
}

inline std::string json_string(const std::string& text) {
  const bool is_plain =
      std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
  return is_plain ? '"' + text + '"' : to_line(text);
}

}  // namespace dtest
