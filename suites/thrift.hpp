// For tests that make communicators. On GPUs each takes seconds, while a case takes a millisecond.
#pragma once

#include <dtest/sweep.hpp>

inline bool is_thrifty(const dtest::Scope& scope) {
  return scope.on_gpus && scope.level != dtest::Level::full;
}

/// Every mode, or only the one with this number where communicators are to be saved.
inline dtest::Sweep<dtest::Mode> affordable_modes(const dtest::Scope& scope, std::size_t number) {
  return is_thrifty(scope) ? dtest::modes({static_cast<dtest::Mode>(number % scope.modes.size())})
                           : dtest::all_modes;
}
