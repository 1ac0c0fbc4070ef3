#include "report/journal.hpp"

#include <random>

#include <pugixml.hpp>

#include "core/json.hpp"
#include "report/formats/formats.hpp"
#include "report/results_folder.hpp"
#include "support.hpp"
#include "util/files.hpp"
#include "util/number.hpp"
#include "util/text.hpp"
#include "watchdog/coordinator.hpp"

namespace dtest::testing {
namespace {

/// Written by the first release. Every later one has to read it.
std::string stored_journal() { return read_file(DTEST_TEST_DATA "/journal-format-1.jsonl"); }

/// DTEST_FUZZ_ROUNDS asks for a longer run.
int fuzz_rounds() { return std::max(to_number<int>(environment("DTEST_FUZZ_ROUNDS")).value_or(0), 3000); }

/// Changes bytes, or swaps a value for one of another type or size, which leaves the JSON well formed.
std::string mutated(std::string text, std::mt19937& random) {
  constexpr std::array values{"null", "-1",   "1e308", "4294967296", "18446744073709551615", "[]", "{}",
                              "\"\"", "true", "255",   "[[[1]]]",    "\"\\u0000\"",          "3"};
  for (auto edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
    const std::size_t at = random() % text.size();
    const std::size_t colon = text.find("\":", at);
    const auto how = random() % 8;
    if (how == 0) text[at] = static_cast<char>(random());
    if (how == 1) text.erase(at, random() % 40);
    if (how == 2) text.insert(at, text.substr(random() % text.size(), random() % 200));
    if (how > 2 && colon != std::string::npos) {
      text.replace(colon + 2, text.find_first_of(",}", colon) - colon - 2,
                   values.at(random() % values.size()));
    }
  }
  return text;
}

TEST_SUITE("journal") {
  TEST_CASE("a stored journal opens whole") {
    const Run run = journal::replay(stored_journal()).run;
    CHECK(dtest::Tally{run}.describe() == "2 passed, 1 failed");
    CHECK(run.attempts == 2);
    CHECK(run.info.ranks.size() == 4);
    CHECK(run.cases.at(1).outcome.failures.at(0).kind == Kind::crash);
    CHECK(run.cases.at(1).outcome.failures.at(0).culprits == Ranks{2});
    CHECK(exit_code_of(run) == exit_code::failed);
  }

  TEST_CASE("an error in reading is not the end of a file") {
    // This file opens, and its first page cannot be read.
    CHECK(refusal([] { static_cast<void>(read_file("/proc/self/mem")); }) == Has{"Input/output error"});
    CHECK(refusal([] { static_cast<void>(read_file("/")); }) == Has{"Is a directory"});
  }

  TEST_CASE("what a frozen rank 0 notes on waking is not a second failure") {
    const auto recovered = [](Kind word, Kind noted) {
      const TemporaryFolder folder;
      const std::string whole = stored_journal();
      const std::size_t in_first_case = whole.find('\n', whole.find(R"("type":"start")")) + 1;
      folder.write("journal.jsonl",
                   whole.substr(0, in_first_case) + journal::noted({noted, "noted", {}, {1}}));
      ResultsFolder::write_root_lost(folder.path, {word, "word", {0}, {1}});
      std::string sites;
      const Run run = ResultsFolder{folder.path}.recover();
      for (const Failure& failure : run.cases.at(0).outcome.failures) sites += failure.site + ";";
      return sites;
    };
    CHECK(recovered(Kind::hang, Kind::hang) == "word;");
    CHECK(recovered(Kind::hang, Kind::lost) == "word;");
    CHECK(recovered(Kind::hang, Kind::assertion) == "word;noted;");
    CHECK(recovered(Kind::hang, Kind::crash) == "word;noted;");
    CHECK(recovered(Kind::lost, Kind::lost) == "word;noted;");
  }

  TEST_CASE("a journal that breaks off at any byte loses no whole result, and is never a pass") {
    const std::string whole = stored_journal();
    const std::size_t plan_end = whole.find('\n', whole.rfind("\"type\":\"plan\""));
    const TemporaryFolder folder;
    for (std::size_t size = 1; size < whole.size() - 1; size += size < plan_end ? 101 : 7) {
      const std::string part = whole.substr(0, size);
      folder.write("journal.jsonl", part);
      if (size < plan_end) {
        CHECK(refusal([&] { static_cast<void>(ResultsFolder{folder.path}.recover()); }) ==
              Has{"no case had run"});
        continue;
      }
      const Run run = ResultsFolder{folder.path}.recover();
      std::size_t passes = 0;
      for (const std::string_view line : split(part, '\n'))
        passes += line.ends_with("\"passed\",\"type\":\"result\"}") ? 1U : 0U;
      REQUIRE(dtest::Tally{run}[Status::passed] == passes);
      REQUIRE(exit_code_of(run) == exit_code::cut_short);
      REQUIRE(results_json(ResultsFolder{folder.path}.recover()) == results_json(run));
    }
  }

  TEST_CASE("damage and newer formats are refused") {
    std::string text = stored_journal();
    CHECK(refusal([&] { journal::replay("{\n" + text); }) == Has{"line 1 of the journal is damaged"});
    CHECK(refusal([&] { journal::replay(std::string(100000, '[') + "\n"); }) == Has{"nested too deeply"});
    text.replace(text.find("\"format\":1"), 10, "\"format\":2");
    CHECK(refusal([&] { journal::replay(text); }) == Has{"use a newer dtest"});
  }

  TEST_CASE("fuzz: a journal is refused, or gives valid reports") {
    std::mt19937 random{1};
    const std::string whole = stored_journal();
    int opened = 0;
    for (int round = 0; round < fuzz_rounds(); ++round) {
      const std::string text = mutated(whole, random);
      Run run;
      if (refusal([&] { run = journal::replay(text).run; }) != "accepted") continue;
      ++opened;
      REQUIRE(Json::accept(results_json(run)));
      REQUIRE(pugi::xml_document{}.load_string(junit_xml(run).c_str()));
    }
    CHECK(opened > 100);
  }

  TEST_CASE("fuzz: a message is dropped, or the coordinator takes it") {
    std::mt19937 random{2};
    const RankState state{.calls = {"barrier()"},
                          .subcases = {"a"},
                          .findings = {{Kind::assertion, "s", "t"}},
                          .stack = {{"m", 1}}};
    const std::array seeds{
        encode(Message{.type = Message::Type::state, .state = state}),
        encode(Message{.type = Message::Type::fault, .fault = {Fault::Cause::crash, "t", {{"m", 1}}}}),
        encode(Message{.type = Message::Type::cancel, .number = 3})};
    int taken = 0;
    for (int round = 0; round < fuzz_rounds(); ++round) {
      const auto message = decode_message(mutated(seeds.at(random() % seeds.size()), random));
      if (!message) continue;
      ++taken;
      int conclusions = 0;
      Coordinator coordinator{
          2,
          {[](int, const Message&) {}, [](const Failure&) {}, [&](const PostMortem&) { ++conclusions; },
           [](const auto&) { return "frame"; }}};
      coordinator.joined(1);
      coordinator.receive(1, *message);
      for (int tick = 0; tick < 20; ++tick) coordinator.tick(0.5, {0, 1, 0});
      REQUIRE(conclusions == 1);
    }
    CHECK(taken > 100);
  }
}

}  // namespace
}  // namespace dtest::testing
