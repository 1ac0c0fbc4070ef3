#include "doctest/googletest.hpp"

#include <sstream>

#include <fmt/format.h>

#include "util/number.hpp"
#include "util/text.hpp"

namespace dtest::googletest {

// GoogleTest's functions by their link names, so that dtest builds without it. Each is null in a program that
// lacks it. Outside a TEST, its assertions go to the "ad hoc" result.
[[gnu::weak]] const void* unit_test() asm("_ZN7testing8UnitTest11GetInstanceEv");
[[gnu::weak]] int test_count(const void* unit) asm("_ZNK7testing8UnitTest16total_test_countEv");
[[gnu::weak]] const void* ad_hoc_result(const void* unit) asm("_ZNK7testing8UnitTest18ad_hoc_test_resultEv");
[[gnu::weak]] int part_count(const void* result) asm("_ZNK7testing10TestResult16total_part_countEv");
[[gnu::weak]] const void* part_at(const void* result,
                                  int index) asm("_ZNK7testing10TestResult17GetTestPartResultEi");
[[gnu::weak]] std::ostream& print_part(std::ostream& stream,
                                       const void* part) asm("_ZN7testinglsERSoRKNS_14TestPartResultE");

News take_news() {
  static int taken = 0;
  News news;
  if (unit_test == nullptr) return news;
  const void* const result = ad_hoc_result(unit_test());
  for (; taken < part_count(result); ++taken) {
    // "dir/file.cpp:12: Non-fatal failure:", or "Fatal failure:", "Success:" or "Skipped:"; then the message.
    std::ostringstream stream;
    print_part(stream, part_at(result, taken));
    const std::string text = std::move(stream).str();
    const std::string_view heading = std::string_view{text}.substr(0, text.find('\n'));
    if (heading.ends_with("Skipped:"))
      news.skip = printable(fmt::format("GTEST_SKIP: {}", trimmed(text.substr(heading.size()))));
    if (!heading.ends_with("failure:")) continue;
    const std::string_view place = heading.substr(0, heading.rfind(": "));
    const std::string site = printable_line(file_name(place));
    news.failures.push_back(
        {.kind = Kind::assertion,
         .site = site,
         .text = printable(fmt::format("{}: GoogleTest: {}", site, trimmed(text.substr(heading.size())))),
         .location = {printable_line(place.substr(0, place.rfind(':'))),
                      to_number<int>(place.substr(place.rfind(':') + 1)).value_or(0)}});
  }
  return news;
}

std::optional<Failure> tests_left_out() {
  const int count = unit_test == nullptr ? 0 : test_count(unit_test());
  if (count == 0) return std::nullopt;
  return Failure{.kind = Kind::assertion,
                 .site = "skipped",
                 .message = fmt::format("never tested: the program has {} of GoogleTest, which did not run.\n"
                                        "Link the program to dtest::gtest, which runs them.",
                                        counted(static_cast<std::size_t>(count), "TEST"))};
}

}  // namespace dtest::googletest
