#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include <doctest/doctest.h>

#include "core/json.hpp"
#include "monitor/clock.hpp"
#include "monitor/hub.hpp"
#include "monitor/trace_file.hpp"
#include "util/errors.hpp"

using namespace dtest;
using namespace dtest::monitor;

namespace {

struct Scratch {
  ~Scratch() { std::filesystem::remove(path); }
  [[nodiscard]] Json read() const { return Json::parse(std::ifstream{path}); }

  std::string path = std::filesystem::temp_directory_path() / ("dtest-trace-" + std::to_string(getpid()));
};

std::string one_case(std::string_view id) {
  TraceEvents events{0};
  events.add_case(id, -1500, 2001);
  return events.text;
}

std::vector<std::string> cases_in(const Json& trace) {
  std::vector<std::string> ids;
  for (const Json& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X") ids.push_back(event.at("name"));
  }
  return ids;
}

}  // namespace

TEST_SUITE_BEGIN("monitor");

TEST_CASE("every record is delivered once, whole and in its producer's order, or counted") {
  constexpr std::uint64_t each = 3000;
  for (unsigned seed = 1; seed <= 12; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const std::size_t producers = 2 + random() % 5;
    const bool roomy = seed % 3 == 0;
    const std::size_t capacity = roomy ? producers * each : 1 + random() % 200;
    Tap tap{capacity, false};

    std::vector<std::uint64_t> latest(producers);
    std::uint64_t delivered = 0;
    bool sound = true;
    std::thread consumer{[&] {
      std::vector<ActivityRecord> batch;
      for (bool more = true; more;) {
        more = tap.queue.take(batch, std::chrono::milliseconds(1));
        sound &= batch.size() <= capacity;
        delivered += batch.size();
        for (const ActivityRecord& record : batch) {
          std::uint64_t& before = latest.at(static_cast<std::size_t>(record.stream));
          sound &= record.correlation > before && record.bytes == ~record.correlation &&
                   record.name == std::to_string(record.correlation % 7);
          before = record.correlation;
        }
      }
    }};
    std::vector<std::thread> threads;
    threads.reserve(producers);
    for (std::size_t producer = 0; producer < producers; ++producer) {
      threads.emplace_back([producer, own = std::mt19937{random()}]() mutable {
        for (std::uint64_t number = 1; number <= each; ++number) {
          publish_call({.name = intern(std::to_string(number % 7)),
                        .stream = static_cast<int>(producer),
                        .correlation = number,
                        .bytes = ~number});
          if (own() % 500 == 0) std::this_thread::yield();
        }
      });
    }
    for (int other = 0; other < 5; ++other) const Tap passing{8, false};
    for (std::thread& thread : threads) thread.join();
    tap.close();
    consumer.join();
    CHECK(sound);
    CHECK(delivered + tap.queue.dropped() == producers * each);
    CHECK(delivered >= (roomy ? producers * each : capacity));
  }
  CHECK_FALSE(is_on());
}

TEST_CASE("a queue keeps the first records, and counts those that come too late") {
  RecordQueue queue{3};
  for (std::uint64_t number = 1; number <= 5; ++number) queue.push({.correlation = number});
  queue.close();
  std::vector<ActivityRecord> batch;
  CHECK_FALSE(queue.take(batch));
  REQUIRE(batch.size() == 3);
  CHECK(batch.back().correlation == 3);
  queue.push({});
  CHECK(queue.dropped() == 3);
}

TEST_CASE("a call gets the times of its own work") {
  const auto work = [](std::string_view name, std::uint64_t id, int stream, std::int64_t start) {
    return ActivityRecord{
        .name = name, .start = start, .end = start + 5, .stream = stream, .correlation = id};
  };
  const std::vector all{work("ncclEarlier", 1, 0, 10), work("copy", 2, 104, 20), work("ncclOne", 3, 1, 30),
                        work("ncclTwo", 4, 1, 40),     work("copy", 5, 0, 50),   work("ncclLater", 6, 0, 60)};
  const auto span_of = [&](Launches launches) {
    ActivityRecord call{.start = 1, .end = 99};
    const bool found = attach_device_times(call, launches, all);
    CHECK(found == call.device_times);
    return std::tuple{call.start, call.end, call.correlation};
  };
  CHECK((span_of({2, 5}) == std::tuple{30, 45, 3U}));
  CHECK((span_of({5, 5}) == std::tuple{50, 55, 5U}));
  CHECK((span_of({5, 5, true}) == std::tuple{1, 99, 0U}));
  CHECK((span_of({2, 2}) == std::tuple{1, 99, 0U}));
  CHECK((span_of({7, 9}) == std::tuple{1, 99, 0U}));
}

TEST_CASE("a clock's offset is within its bound, however uneven the delays") {
  std::mt19937_64 random{1};
  for (int round = 0; round < 200; ++round) {
    const std::int64_t truth = round % 2 == 0 ? 0 : static_cast<std::int64_t>(random()) / 1000;
    ClockBounds bounds;
    std::int64_t time = 0;
    std::int64_t quickest = INT64_MAX;
    for (int question = 0; question < 8; ++question) {
      const auto there = static_cast<std::int64_t>(random() % 1'000'000);
      const auto back = static_cast<std::int64_t>(random() % 1000);
      bounds.add(time, time + there + truth, time + there + back);
      time += there + back;
      quickest = std::min(quickest, there + back);
    }
    const std::int64_t offset = bounds.offset(0);
    CHECK(std::abs(offset - truth) <= bounds.error(offset));
    CHECK((truth == 0 ? offset == 0 : bounds.error(offset) <= quickest / 2 + 1));
  }
}

TEST_CASE("a trace is whole after each write, and a later attempt goes on with it") {
  const Scratch scratch;
  const std::string odd = "a\"b\\c</script>\xc3\xa9";
  {
    TraceFile file{scratch.path, {"plan", 7}, false};
    CHECK_THROWS_AS(TraceFile::check(scratch.path), const UsageError&);
    file.summary.unfinished = std::string(500, 'x');
    file.write(one_case(odd), 0);
    CHECK(scratch.read()["otherData"]["complete"] == false);
    CHECK(scratch.read()["traceEvents"][1]["ts"] == -1.5);
    CHECK(scratch.read()["traceEvents"][1]["dur"] == 3.501);
    file.summary.unfinished.clear();
    file.summary.records = 5;
    file.write("", 0);
    CHECK(scratch.read()["otherData"]["complete"] == true);
  }
  {
    TraceFile file{scratch.path, {"plan", 8}, true};
    CHECK((file.summary.origin == 7 && file.summary.records == 5));
    file.write(one_case("bad\xff\n"), 0);
    CHECK((cases_in(scratch.read()) == std::vector<std::string>{odd, "bad\\xff\\x0a"}));
  }
  SUBCASE("not with another plan's") { TraceFile{scratch.path, {"other"}, true}.write("", 0); }
  SUBCASE("not with a torn one") {
    std::string text;
    std::getline(std::ifstream{scratch.path}, text, '\0');
    std::filesystem::resize_file(scratch.path, text.rfind("origin_us"));
    TraceFile{scratch.path, {"plan"}, true}.write("", 0);
  }
  CHECK(cases_in(scratch.read()).empty());
}

TEST_CASE("a trace keeps room for failed cases, and survives a full disk") {
  const Scratch scratch;
  TraceFile file{scratch.path, {"plan"}, false, 4000};
  std::size_t written = 0;
  for (; file.has_room(one_case("x").size(), false); ++written) file.write(one_case("x"), 0);
  CHECK(written * one_case("x").size() <= 3000);
  CHECK(file.has_room(1000, true));
  CHECK_FALSE(file.has_room(1300, true));

  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight{std::filesystem::file_size(scratch.path) + 50, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  CHECK_THROWS_AS(file.write(one_case("too much"), 0), const UsageError&);
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(cases_in(scratch.read()).size() == written);
}

TEST_SUITE_END();
