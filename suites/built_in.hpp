#pragma once

/// A base for the subjects that only pass a call on to the library.
struct BuiltIn {
  using without_stress = void;  // The suite "stress" has that.
  using without_bench = void;   // Every program has that.
  using only_world_calls = void;
};
