#include "cli/options.hpp"
#include "commands/table.hpp"
#include "core/spelling.hpp"
#include "launcher/job_spec.hpp"
#include "support.hpp"
#include "util/lines.hpp"
#include "util/text.hpp"

namespace dtest::testing {
namespace {

std::string refusal_of(const Arguments& arguments, const Arguments& variables = {}) {
  return refusal([&] { parse_options(arguments, variables); });
}

JobSpec launch_of(const Arguments& arguments) {
  return parse_launch({"dtest", all_commands(), nullptr, arguments});
}

Options from_config(const std::string& contents) {
  const TemporaryFolder folder;
  return parse_options({"--config", folder.write("dtest.conf", contents)}, {});
}

TEST_SUITE("input") {
  TEST_CASE("ordinary spellings") {
    for (const char* text :
         {"float16", "fp16", "half", "FP16", "Float16", " f16 ", "ncclFloat16", "ncclHalf"}) {
      CHECK(parse_dtype(text) == Dtype::float16);
    }
    CHECK(parse_dtype("fp8_e4m3") == Dtype::float8_e4m3);
    CHECK(parse_op("PreMulSum") == Op::premulsum);
    CHECK(parse_op("mean") == Op::avg);
    for (const char* text : {"4096", "4K", "4k", "4KiB", "4 KB", "0x1000", "+4096", "4096.0"})
      CHECK(parse_number(text) == 4096);
    CHECK(parse_number("1MiB") == 1 << 20);
    CHECK(parse_number("1.5G") == std::uint64_t{3} << 29);
    CHECK(parse_number("010") == 10);
    CHECK(parse_seconds("500ms") == 0.5);
    CHECK(parse_seconds("2m") == 120);
  }

  TEST_CASE("junk is refused") {
    for (const char* text : {"", "4x", "4K2", "-1", "1.5", "K", "1e3", "4 096", "0x", "1.0001K", "nan"}) {
      CHECK(refusal([&] { parse_number(text); }) == Has{"is not a whole number"});
    }
    CHECK(refusal([] { parse_number("99999999999999999999"); }) == Has{"too large"});
    CHECK(refusal([] { parse_number("99999999T"); }) == Has{"too large"});
    for (const char* text : {"", "-1", "inf", "3x", "1,5"})
      CHECK(refusal([&] { parse_seconds(text); }) == Has{"is not a time"});
    for (const char* text : {"", "send+", "send+1:", "inplace+1x", "recv+70000"})
      CHECK(refusal([&] { parse_layout(text); }) == Has{"not a layout"});
    CHECK(refusal([] { parse_dtype("flaot32"); }) == Has{"did you mean 'float32'"});
    CHECK(refusal([] { parse_op("summ"); }) == Has{"did you mean 'sum'"});
  }

  TEST_CASE("a layout reads back as it prints") {
    for (const Layout layout : {Layout{}, Layout{true}, Layout{true, 3}, Layout{false, 1},
                                Layout{false, 0, 2}, Layout{false, 2, 3}}) {
      CHECK(parse_layout(describe(layout)) == layout);
    }
  }

  TEST_CASE("any bytes become plain text") {
    CHECK(printable("caf\xc3\xa9 <&>\n\t") == "caf\xc3\xa9 <&>\n\t");
    CHECK(printable(std::string{"a\0b", 3}) == "a\\x00b");
    CHECK(printable("\x1b[1m\xff\xc3") == "\\x1b[1m\\xff\\xc3");
    CHECK(printable("\xed\xa0\x80\xef\xbf\xbe\xc2\x9b") == "\\xed\\xa0\\x80\\xef\\xbf\\xbe\\xc2\\x9b");
    CHECK(printable("\xc3\xa9\xc3\xa9\xc3\xa9", 3) == "\xc3\xa9\xc3\xa9... (2 more bytes)");
    CHECK(shell_word("it's $HOME") == "'it'\\''s $HOME'");
    CHECK(fold({0, 1, 2, 3, 4, 5, 7}) == "0-5,7");
    CHECK(matches_glob("a[0]*", "a[0]/b"));
  }

  TEST_CASE("the command line overrides variables, which override the file") {
    const TemporaryFolder folder;
    const std::string file = folder.write("c", "seed = 1\nrepeat = 1\nlevel = full\nsuite = a\n");
    const Options options = parse_options(
        {"--seed", "3", "--suite=b,c"},
        {"DTEST_SEED=2", "DTEST_REPEAT=2", "DTEST_CONFIG=" + file, "DTEST_ROOT=x", "DTEST_VERSION=1"});
    CHECK(options.seed == 3);
    CHECK(options.repeat == 2);
    CHECK(options.level == Level::full);
    CHECK((options.selection.suites == Arguments{"b", "c"}));
    CHECK_FALSE(options.version);
  }

  TEST_CASE("a config file as editors save it") {
    const Options clean = from_config("seed = 7\nstrict = true\nresults = out#1\n");
    CHECK(clean.results == "out#1");
    using namespace std::string_literals;
    std::string utf16 = "\xff\xfe";
    for (const char c : "seed=7\r\nstrict\r\nresults=out#1\r\n"s) utf16 += std::string{c, '\0'};
    for (const std::string& saved : {"\xef\xbb\xbfseed = 7\r\nstrict = true\r\nresults = out#1"s, utf16,
                                     "# mine\r[dtest]\r--seed 7 # lucky\r\tStrict\rresults: \"out#1\"\r"s}) {
      CHECK((from_config(saved).given == clean.given));
    }
    CHECK(refusal([] { from_config("\nsede = 7\n"); }) ==
          Has{"line 2: unknown option 'sede'; did you mean --seed?"});
    CHECK(refusal([] { from_config("seed = 7x\n"); }) == Has{"line 1: seed: '7x'"});
    CHECK(refusal([] { from_config("seed\n"); }) == Has{"seed needs a value"});
    CHECK(refusal([] { from_config("results = \"out\n"); }) == Has{"quotes"});
  }

  TEST_CASE("a bad option is refused by name") {
    CHECK(refusal_of({"--suit", "a"}) == Has{"unknown option '--suit'; did you mean --suite?"});
    CHECK(refusal_of({"--suite", "a", "b"}) == Has{"unexpected argument 'b'"});
    CHECK(refusal_of({"--results"}) == Has{"--results"});
    CHECK(refusal_of({"--results", "--strict"}) == Has{"--results"});
    CHECK(refusal_of({"--seed", "1", "--seed", "2"}) == Has{"given twice"});
    CHECK(refusal_of({"--repeat", "0"}) == Has{"--repeat: 0 is not between"});
    CHECK(refusal_of({"--count", "1,000"}) == Has{"a comma separates counts"});
    CHECK(refusal_of({"--suite", ","}) == Has{"empty"});
    CHECK(refusal_of({"--config", "/no/such/file"}) == Has{"cannot read /no/such/file"});
    CHECK(refusal_of({}, {"DTEST_SUITES=a"}) == Has{"DTEST_SUITES names no option"});
    CHECK(refusal_of({}, {"DTEST_STRICT=maybe"}) == Has{"DTEST_STRICT: unknown value 'maybe'"});
  }

  TEST_CASE("a comment starts after a blank and outside quotes") {
    const auto parts = [](const std::string& text) {
      const Line line = content_lines("; one\n  # two\n\n" + text).at(0);
      CHECK(line.number == 4);
      return line.text + "|" + line.comment;
    };
    CHECK(parts(" a#b\t# c # d") == "a#b|c # d");
    CHECK(parts("a = 'b # c' # d") == "a = 'b # c'|d");
    CHECK(parts("it's # a rank's") == "it's|a rank's");
  }

  TEST_CASE("every option that bears on a verdict reads back from its rerun line") {
    const std::map<std::string, std::string> samples{{"backend", "mpi"},    {"surplus-ranks", "idle"},
                                                     {"level", "full"},     {"comm-option", "name=a b"},
                                                     {"axis", "chunk=1,4"}, {"shard", "2/3"}};
    for (const Section& section : common_sections()) {
      for (const OptionSpec& option : section.options) {
        if (option.effect == Effect::none) continue;
        CAPTURE(option.name);
        const std::string value = option.argument == nullptr      ? "true"
                                  : samples.contains(option.name) ? samples.at(option.name)
                                                                  : "7";
        const std::string line =
            spell_options(parse_options({"--" + option.name + "=" + value}, {}), {option.effect});
        REQUIRE(line.starts_with(" --" + option.name));
        CHECK(parse_options(shell_words(line.substr(1)), {}).given.at(option.name) == value);
      }
    }
  }

  TEST_CASE("launch takes its own options wherever they stand, and leaves the rest in order") {
    const JobSpec run =
        launch_of({"-tc=a", "--env-matrix", "-ns", "-n", "4", "--launcher-arg", "-x", "--case", "a b"});
    CHECK(run.command->name == "run");
    CHECK(run.ranks == 4);
    CHECK(run.matrix.size() == 4);
    CHECK((run.launcher_arguments == Arguments{"-x"}));
    CHECK((run.arguments == Arguments{"-tc=a", "-ns", "--case", "a b"}));
    const JobSpec bench = launch_of({"-n=2", "bench", "-n", "50", "-b8", "--rounds=3"});
    CHECK(bench.command->name == "bench");
    CHECK(bench.ranks == 2);
    CHECK((bench.arguments == Arguments{"-n", "50", "-b8"}));
    CHECK(refusal([] { launch_of({"-np", "2", "report"}); }) == Has{"cannot stand here"});
  }

  TEST_CASE("launch builds each launcher's command line") {
    JobSpec request = launch_of({"-np", "8", "--suite", "a", "--", "--bind-to", "none"});
    CHECK((request.arguments == Arguments{"--suite", "a"}));
    const auto line = [&](const char* mpi) {
      return launcher_words(request, {mpi, 50000}, {"NCCL_DEBUG=INFO", "SECRET=1"}, true);
    };
    CHECK((line("Open MPI") == Arguments{"mpirun", "-np", "8", "--allow-run-as-root", "--oversubscribe", "-x",
                                         "NCCL_DEBUG", "--bind-to", "none"}));
    CHECK((line("MPICH") == Arguments{"mpirun", "-n", "8", "--bind-to", "none"}));
    for (const std::string& name : std::vector<std::string>{"FI_PROVIDER", "UCX_TLS", "OFI_NCCL_PROTOCOL"}) {
      const Arguments words =
          launcher_words(request, {"Open MPI", 50000}, {name + "=secret", "FILE=1"}, true);
      CHECK((Arguments{words.begin() + 5, words.end()} == Arguments{"-x", name, "--bind-to", "none"}));
    }
    request.launcher = "/usr/bin/srun";
    CHECK((line("Open MPI") ==
           Arguments{"/usr/bin/srun", "-n", "8", "--kill-on-bad-exit", "--bind-to", "none"}));
    CHECK(refusal([] { launch_of({"-np", "8x"}); }) == Has{"-np: '8x'"});
  }
}

}  // namespace
}  // namespace dtest::testing
