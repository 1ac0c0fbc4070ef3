// What lets one source serve the host and the device.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__CUDACC__) || defined(__HIP__)
#define DTEST_HD __host__ __device__
#else
#define DTEST_HD
#endif

namespace dtest {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

/// std::bit_cast, which device code cannot call.
template <class To, class From>
DTEST_HD inline To pun(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// The low `bits` bits set, for 1 <= bits <= the width of Word.
template <class Word>
DTEST_HD constexpr Word low_bits(u32 bits) {
  return ~Word{0} >> (8 * Word{sizeof(Word)} - bits);
}

}  // namespace dtest
