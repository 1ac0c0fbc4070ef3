#include "util/glob_index.hpp"

#include <algorithm>
#include <random>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "util/text.hpp"

namespace dtest {
namespace {

TEST_SUITE("input") {
  TEST_CASE("the index finds every glob that matches") {
    std::mt19937 random{1};
    const auto word_of = [&](std::string_view letters, std::size_t longest) {
      std::string word(random() % longest, ' ');
      for (char& letter : word) letter = letters[random() % letters.size()];
      return word;
    };
    std::vector<std::string> globs(300);
    for (std::string& glob : globs) glob = word_of("ab/*?", 7);
    const GlobIndex index{globs};
    for (int round = 0; round < 300; ++round) {
      const std::string text = word_of("ab/", 9);
      const std::vector<std::size_t> found = index.candidates(text);
      for (std::size_t number = 0; number < globs.size(); ++number) {
        if (matches_glob(globs[number], text)) REQUIRE(std::ranges::binary_search(found, number));
      }
    }
  }

  TEST_CASE("globs that share a long stretch are still told apart") {
    std::vector<std::string> globs(20'000);
    for (std::size_t count = 0; count < globs.size(); ++count)
      globs[count] = fmt::format("allreduce/exact/*count={},*", count);
    CHECK(GlobIndex{globs}.candidates("allreduce/exact/count=77,ranks=2") == std::vector<std::size_t>{77});
  }
}

}  // namespace
}  // namespace dtest
