#include "cli/options.hpp"
#include "core/comm_options.hpp"
#include "plan/expected_failures.hpp"
#include "platform/host/memory.hpp"
#include "support.hpp"

namespace dtest::testing {
namespace {

CommOptions parsed(const std::string& value) {
  return parse_options({"--comm-option", value}, {}).comm_options;
}

TEST_SUITE("settings") {
  TEST_CASE("a communicator's options are read as people type them") {
    const CommOptions wanted{.name = "a b", .blocking = false, .traffic_class = 3, .max_ctas = 16};
    CHECK(parsed("name=a b,blocking=false,traffic_class=3,max_ctas=16") == wanted);
    CHECK(parsed(" commName = a b , Blocking=0, traffic-class=+3, maxCTAs=0x10,") == wanted);
    CHECK(parsed("name=a,b").name == "a,b");
    CHECK(overlaid(wanted, {.traffic_class = 4}) ==
          parsed("name=a b,blocking=no,traffic_class=4,max_ctas=16"));
  }

  TEST_CASE("a wrong key, type or range is refused by name") {
    for (const auto& [value, words] : std::vector<std::pair<std::string, std::string>>{
             {"traffic_class=abc", "traffic_class must be an integer, got 'abc'"},
             {"traffic_class=3.5", "traffic_class must be an integer, got '3.5'"},
             {"traffic_class=", "traffic_class must be an integer, got ''"},
             {"traffic_class=-1", "traffic_class must be between 0 and 255, got -1"},
             {"max_ctas=99999999999", "max_ctas must be between 1 and 64, got 99999999999"},
             {"min_ctas=8,max_ctas=4", "min_ctas must be at most max_ctas (4), got 8"},
             {"max_ctas=8,max_ctas=4", "max_ctas is given twice"},
             {"blocking=maybe", "blocking must be true or false, got 'maybe'"},
             {"trafic_class=1", "did you mean 'traffic_class'?"},
             {"name=", "name must be 1 to 63 bytes"},
             {"blocking", "is not key=value"}}) {
      CHECK(refusal([&] { parsed(value); }) == Has{words});
    }
  }

  TEST_CASE("expected failures are read however the file was saved") {
    const TemporaryFolder folder;
    const std::string clean = "# ours\n\n's/a b/*op=avg*'  # ticket 7\ns/whole\n";
    std::string windows = "\xef\xbb\xbf";
    std::string wide = "\xff\xfe";
    for (const char c : clean) {
      windows += c == '\n' ? " \r\n" : std::string{c};
      wide += {c, '\0'};
    }
    for (const std::string& bytes : {clean, windows, wide}) {
      const ExpectedFailures expected{folder.write("known.txt", bytes)};
      const auto known = [&](const std::string& id, const std::string& test) {
        Outcome outcome{.status = Status::failed, .failures = {{}}};
        expected.apply(id, test, outcome);
        CHECK((outcome.status == Status::known) == !outcome.failures.front().known.empty());
        return outcome.failures.front().known;
      };
      CHECK(known("s/a b/op=avg,count=1", "s/a b") == "expected by line 3 of known.txt: ticket 7");
      CHECK(known("s/whole/count=1", "s/whole") == "expected by line 4 of known.txt");
      CHECK(known("s/a b/op=sum,count=1", "s/a b").empty());
    }
    CHECK(refusal([&] { ExpectedFailures{folder.path / "none"}; }) == Has{"--expected-failures: "});
  }

  TEST_CASE("available memory heeds the control group") {
    const TemporaryFolder root;
    root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 4000 kB\n");
    CHECK(available_host_memory(root.path) == 4'096'000);
    root.write("proc/self/cgroup", "0::/job/task\n");
    root.write("sys/fs/cgroup/job/task/memory.max", "max\n");
    root.write("sys/fs/cgroup/job/memory.max", "3000000\n");
    root.write("sys/fs/cgroup/job/memory.stat", "anon 1000000\nfile 1500000\n");
    CHECK(available_host_memory(root.path) == 2'000'000);
  }
}

}  // namespace
}  // namespace dtest::testing
