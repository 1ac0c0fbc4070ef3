// Compiles a loop once for each kind of vector instructions. Unlike `target_clones`, this can ask for several
// AVX-512 extensions at once, works under Clang and ThreadSanitizer, and lets a test run every version.
#pragma once

#include <type_traits>

#include "oracle/host.hpp"

// Before a loop whose rounds do not depend on each other, and that is too long to be worth unrolling.
#ifdef __clang__
#define DTEST_INDEPENDENT
#else
#define DTEST_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

namespace dtest::oracle {

/// A loop may take the kind that it is compiled for as an argument.
template <class Loop>
auto enter_loop(const Loop& loop, Vectors vectors) {
  if constexpr (std::is_invocable_v<Loop, Vectors>) {
    return loop(vectors);
  } else {
    return loop();
  }
}

template <class Loop>
[[gnu::flatten, gnu::noinline]] auto with_baseline(const Loop& loop) {
  return enter_loop(loop, Vectors::baseline);
}

#ifdef __x86_64__

template <class Loop>
[[gnu::flatten, gnu::target("avx2")]] auto with_avx2(const Loop& loop) {
  return enter_loop(loop, Vectors::avx2);
}

template <class Loop>
[[gnu::flatten, gnu::target("avx512f,avx512dq,avx512bw,avx512vl")]] auto with_avx512(const Loop& loop) {
  return enter_loop(loop, Vectors::avx512);
}

template <class Loop>
auto vectorized(Vectors vectors, const Loop& loop) {
  if (vectors == Vectors::avx512) return with_avx512(loop);
  return vectors == Vectors::avx2 ? with_avx2(loop) : with_baseline(loop);
}

inline Vectors detect_vectors() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    return Vectors::avx512;
  return __builtin_cpu_supports("avx2") ? Vectors::avx2 : Vectors::baseline;
}

#else

template <class Loop>
auto vectorized(Vectors /*vectors*/, const Loop& loop) {
  return with_baseline(loop);
}

inline Vectors detect_vectors() { return Vectors::baseline; }

#endif

}  // namespace dtest::oracle
