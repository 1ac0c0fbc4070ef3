// TRIVIAL_TESTS tests of one case each, and a sweep of TRIVIAL_POINTS cases.
#include <numeric>

#include <dtest/dtest.hpp>

#include "util/text.hpp"

namespace {

std::size_t number_in(const char* variable) { return std::stoul("0" + dtest::environment(variable)); }

void trivial(dtest::World& world) { CHECK(world.rank() < world.size()); }

std::vector<int> points() {
  std::vector<int> values(number_in("TRIVIAL_POINTS"));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

[[maybe_unused]] const bool declared = [] {
  for (std::size_t test = 0; test < number_in("TRIVIAL_TESTS"); ++test)
    dtest::detail::add_case({.suite = "trivial", .name = "test " + std::to_string(test)}, trivial);
  return true;
}();

}  // namespace

DTEST_SWEEP("sweep", dtest::axis("point", points()), dtest::opt_in{}) { trivial(world); }
