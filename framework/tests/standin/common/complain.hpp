#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace standin {

/// Says on stderr what a real library would leave the user to guess.
template <class... Args>
void complain(fmt::format_string<Args...> format, Args&&... args) {
  std::fprintf(stderr, "dtest stand-in: %s\n", fmt::format(format, std::forward<Args>(args)...).c_str());
}

/// For undefined behaviour: an error code would be one that the real libraries never give.
template <class... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args&&... args) {
  complain("misuse: {}", fmt::format(format, std::forward<Args>(args)...));
  std::abort();
}

}  // namespace standin
