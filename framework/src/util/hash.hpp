// Hashes that are the same on every machine and in every run, unlike std::hash.
#pragma once

#include <string_view>

#include "util/portable.hpp"

namespace dtest {

/// MurmurHash3's finalisers: one-to-one, and every input bit reaches every output bit.
DTEST_HD inline u32 mix32(u32 x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bU;
  x = (x ^ (x >> 13)) * 0xc2b2ae35U;
  return x ^ (x >> 16);
}

DTEST_HD inline u64 mix64(u64 x) {
  x = (x ^ (x >> 33)) * 0xff51afd7ed558ccdULL;
  x = (x ^ (x >> 33)) * 0xc4ceb9fe1a85ec53ULL;
  return x ^ (x >> 33);
}

DTEST_HD inline u64 combine(u64 hash, u64 value) {
  return mix64(mix64(hash + 0x9e3779b97f4a7c15ULL) ^ value);
}

inline u64 hash_text(std::string_view text, u64 hash = 0) {
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3ULL + 1;
  return combine(hash, text.size());
}

}  // namespace dtest
