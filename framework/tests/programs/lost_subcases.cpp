// Subcases that doctest by itself would never enter.
#include <cstdio>
#include <fstream>

#include <dtest/dtest.hpp>

using namespace dtest;

namespace {

void fails_in_a_helper() {
  SUBCASE("fails") { CHECK(1 == 2); }
}

void skips_in_a_helper(World& world) {
  SUBCASE("in the helper") { world.skip("not here"); }
}

/// On rank 0, a line of the file "entered".
void log_entry(World& world, const std::string& name) {
  if (world.rank() == 0) std::ofstream{"entered", std::ios::app} << name << '\n';
}

}  // namespace

TEST_SUITE_BEGIN("subcases");

DTEST_CASE("after a skip") {
  SUBCASE("skips") { world.skip("not here"); }
  SUBCASE("fails") { CHECK(1 == 2); }
}
DTEST_CASE("after a return") {
  SUBCASE("returns") {
    if (world.rank() == 1) return;
  }
  SUBCASE("also returns") { return; }
  SUBCASE("fails") { CHECK(1 == 2); }
}
DTEST_CASE("after a helper's skip") {
  skips_in_a_helper(world);
  SUBCASE("fails") { CHECK(1 == 2); }
}
DTEST_CASE("a helper's after a return") {
  SUBCASE("returns") { return; }
  fails_in_a_helper();
}
DTEST_CASE("after a skip between two") {
  bool lacking = false;
  SUBCASE("finds a lack") { lacking = true; }
  if (lacking) world.skip("not here");
  SUBCASE("fails") { CHECK(1 == 2); }
}
DTEST_CASE("named by a buffer") {
  for (const char* word : {"returns", "fails"}) {
    char name[8];  // NOLINT(*-avoid-c-arrays): that is what is tested
    std::snprintf(name, sizeof name, "%s", word);
    SUBCASE(name) {
      if (name[0] == 'r') return;
      CHECK(1 == 2);
    }
  }
}
DTEST_CASE("in a loop") {
  for (const std::string& name : std::vector<std::string>{"returns", "fails"}) {
    SUBCASE(name.c_str()) {
      if (name == "returns") return;
      CHECK(1 == 2);
    }
  }
}
DTEST_CASE("a break") {
  for (const std::string& name : std::vector<std::string>{"first", "second"}) {
    SUBCASE(name.c_str()) { break; }
  }
}
DTEST_CASE("not reached again") {
  static int passes = 0;
  if (++passes > 1) return;
  SUBCASE("first") {}
  SUBCASE("second") {}
}
DTEST_CASE("each runs once") {
  SUBCASE("a") {
    SUBCASE("1") { log_entry(world, "a1"); }
    SUBCASE("2") { return log_entry(world, "a2"); }
    SUBCASE("3") { world.skip("not here"); }
    SUBCASE("4") { log_entry(world, "a4"); }
  }
  SUBCASE("b") { log_entry(world, "b"); }
}

TEST_SUITE_END();
