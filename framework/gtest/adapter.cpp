// Part of each program that links to dtest::gtest. It makes a case of each of GoogleTest's tests.
//
// GoogleTest can run only all tests that match its filter, so each case is a run of its own with one match.
#include <atomic>
#include <cstdlib>
#include <optional>

#include <dtest/gtest.hpp>

namespace dtest::gtest_adapter {
namespace {

class Listener final : public testing::EmptyTestEventListener {
 public:
  std::atomic<const testing::TestInfo*> running = nullptr;
  bool has_started = false;
  std::optional<std::string> skip;

 private:
  void OnTestStart(const testing::TestInfo& /*test*/) override { has_started = true; }

  void OnTestPartResult(const testing::TestPartResult& part) override {
    const testing::TestInfo* const test = running;
    if (test == nullptr) return;
    if (part.skipped()) skip = std::string{"GTEST_SKIP: "} + part.message();
    if (!part.failed()) return;
    const char* const file = part.file_name() != nullptr ? part.file_name() : test->file();
    const int line = part.file_name() != nullptr ? part.line_number() : test->line();
    const std::string text = part.message();
    if (part.nonfatally_failed()) {
      DOCTEST_ADD_FAIL_CHECK_AT(file, line, text);
      return;
    }
    try {
      DOCTEST_ADD_FAIL_AT(file, line, text);
    } catch (...) {
      // ignored: the case is over and the other ranks are released, and GoogleTest still has to tear down
    }
  }
};

Listener& start_googletest() {
  // These would leave tests out, or write a report for each case.
  for (const char* name : {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "XML_OUTPUT_FILE"}) unsetenv(name);
  testing::GTEST_FLAG(output) = "";
  testing::InitGoogleTest();
  testing::GTEST_FLAG(repeat) = 1;
  testing::GTEST_FLAG(also_run_disabled_tests) = true;
  testing::GTEST_FLAG(catch_exceptions) = true;
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  auto* const listener = new Listener;
  listeners.Append(listener);
  return *listener;
}

void run_alone(World& world, const testing::TestInfo& test, Listener& listener) {
  testing::GTEST_FLAG(filter) = std::string{test.test_suite_name()} + "." + test.name();
  listener.has_started = false;
  listener.skip.reset();
  listener.running = &test;
  const bool passed = testing::UnitTest::GetInstance()->Run() == 0;
  listener.running = nullptr;
  if (listener.skip) world.skip(*listener.skip);
  if (passed && !listener.has_started)
    DOCTEST_ADD_FAIL_AT(test.file(), test.line(), "GoogleTest did not run the test");
}

std::vector<detail::Test> list_tests() {
  static Listener& listener = start_googletest();
  std::vector<detail::Test> tests;
  const testing::UnitTest& unit = *testing::UnitTest::GetInstance();
  for (int number = 0; number < unit.total_test_suite_count(); ++number) {
    const testing::TestSuite& suite = *unit.GetTestSuite(number);
    for (int index = 0; index < suite.total_test_count(); ++index) {
      const testing::TestInfo* const info = suite.GetTestInfo(index);
      detail::Test& test = tests.emplace_back();
      test.suite = suite.name();
      test.name = test.written_name = info->name();
      test.file = info->file();
      test.line = static_cast<unsigned>(info->line());
      test.skip = ("/" + test.suite + "/" + test.name).find("/DISABLED_") != std::string::npos;
      test.body = [info](World& world, const detail::Value*) { run_alone(world, *info, listener); };
    }
  }
  return tests;
}

[[maybe_unused]] const bool is_added = (detail::test_sources().push_back(list_tests), true);

}  // namespace
}  // namespace dtest::gtest_adapter
