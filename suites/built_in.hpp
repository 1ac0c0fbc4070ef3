#pragma once

/// A base for the subjects that only pass a call on to the library. They get the matrix alone, as every
/// program has their benchmarks, and other suites do the rest.
struct BuiltIn {
  using is_the_library = void;
  using only_world_calls = void;
};
