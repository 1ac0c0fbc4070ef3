#pragma once

#include <cstdint>
#include <string_view>

namespace standin {

/// The SplitMix64 step.
constexpr std::uint64_t mix(std::uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

constexpr std::uint64_t hash(std::string_view text) {
  std::uint64_t state = 0;
  for (const char c : text) state = mix(state ^ static_cast<unsigned char>(c));
  return state;
}

}  // namespace standin
