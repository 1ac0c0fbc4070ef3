#include <random>

#include <boost/algorithm/string/replace.hpp>

#include "compare/log_cases.hpp"
#include "compare_support.hpp"
#include "nccl_tests/log_text.hpp"
#include "util/text.hpp"

namespace dtest::testing {
namespace {

const std::string preamble =
    "# nThread 1 nGpus 1 minBytes 8 maxBytes 4096 step: 2(factor) warmup iters: 1 iters: 20 agg iters: 1 "
    "validation: 1 graph: 0 unalign: 0\n"
    "#  Rank  0 Group  0 Pid     11 on     3f9a01 device  0 [0000:07:00] NVIDIA A100\n"
    "#  Rank  1 Group  0 Pid     12 on      node2 device  0 [0000:07:00] NVIDIA A100\n";
const std::string header =
    "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n";
const std::string footer = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 0.1\n";
const std::string sum_row = "  4096  1024  float  sum  -1  45.50  0.09  0.09  0  44.25  0.09  0.09  0\n";

std::string log_with(const std::string& rows) { return preamble + header + rows + footer; }

Side read_log(const std::string& text, const std::string& name = "out.log", const LogHints& hints = {}) {
  return side_of_log(log_as_text(text), name, hints).value();
}

const std::string sum_cases =
    "allreduce/bench/dtype=float32,op=sum,count=1024,ranks=2 45.5; "
    "allreduce/bench/dtype=float32,op=sum,count=1024,ranks=2,layout=inplace 44.25";

std::string with_prefix(const std::string& prefix, const std::string& text) {
  return prefix + indented(text, prefix);
}

}  // namespace

TEST_SUITE_BEGIN("compare");

TEST_CASE("a table is one launch, however often it repeats a row") {
  CHECK(contents(read_log(log_with(sum_row + sum_row + sum_row))) == sum_cases);
  CHECK(read_log(log_with(sum_row) + log_with(sum_row)).launches() == 2);
}

TEST_CASE("rows get the ids of dtest bench") {
  const auto first_id = [](const std::string& program, const std::string& start) {
    const Side side =
        read_log("# Collective test starting: " + program + "\n" + log_with(start + " 4 1 1 0 5 1 1 0\n"));
    return fmt::format("{} of {}", side.cases.at(0).id, side.cases.size());
  };
  CHECK(first_id("all_gather_perf", "64 16 half none -1") ==
        "allgather/bench/dtype=float16,count=16,ranks=2 of 2");
  CHECK(first_id("reduce_scatter_perf_mpi", "64 32 f8e4m3 mulsum -1") ==
        "reducescatter/bench/dtype=float8_e4m3,op=premulsum,count=32,ranks=2 of 2");
  CHECK(first_id("reduce_perf", "64 8 double max 1") ==
        "reduce/bench/dtype=float64,op=max,count=8,root=1,ranks=2 of 2");
  CHECK(first_id("scatter_perf", "64 8 int32 none 0") ==
        "scatter/bench/dtype=int32,count=8,root=0,ranks=2 of 2");
  CHECK(first_id("alltoall_perf", "64 8 float -1") == "alltoall/bench/dtype=float32,count=8,ranks=2 of 1");
  CHECK(first_id("sendrecv_perf", "64 16 float sum -1") ==
        "sendrecv/bench/dtype=float32,count=16,shift=1,ranks=2 of 1");

  std::string text =
      "# Blocking Enabled: wait after each inner iteration (-m), no barrier\n" + log_with(sum_row);
  boost::replace_all(text, "1 validation: 1 graph: 0 unalign: 0", "4 validation: 1 graph: 3 unalign: 1");
  CHECK(contents(read_log(text)) == Has{"ranks=2,layout=send+1:recv+1,grouped=4,graph=3,sync=2 45.5"});
  CHECK(contents(read_log(text)) == Has{"ranks=2,layout=inplace+1,grouped=4,graph=3,sync=2 44.25"});
  CHECK(contents(read_log(boost::replace_all_copy(log_with(sum_row), " time ", " cputime "))) ==
        Has{",clock=cpu 45.5"});
  CHECK(contents(read_log(log_with("0 0 float sum -1 5 0 0 0 5 0 0 0\n" + sum_row))) == sum_cases);
  // NCCL_TESTS_SPLIT
  CHECK(contents(read_log(preamble + "#  Rank  2 Group  1 Pid 13 on node3 device  0 [0x07] A100\n" + header +
                          sum_row + footer)) == sum_cases);
}

TEST_CASE("a log that names no collective is placed by what it does show") {
  const auto suite = [](const std::string& text, const std::string& name = "out.log",
                        const LogHints& hints = {}) {
    return std::string{split(read_log(text, name, hints).cases.at(0).id, '/')[0]};
  };
  CHECK(suite(log_with("64 16 float sum -1 4 1 1 0 5 1 1 N/A\n")) == "sendrecv");
  CHECK(suite(log_with("64 8 float sum -1 4 2 1 0 5 2 1 0\n")) == "reducescatter");
  CHECK(suite(log_with("64 8 float none -1 4 2 1 0 5 2 1 0\n")) == "allgather");
  CHECK(suite(log_with("64 8 float none -1 4 2 1 0 5 2 1 N/A\n")) == "alltoall");
  CHECK(suite(log_with("64 16 float none 0 4 1 1 0 5 1 1 0\n"), "gathered.log") == "broadcast");
  const std::string rooted = log_with("64 8 float none 0 4 2 1 0 5 2 1 0\n");
  CHECK(refusal([&] { suite(rooted); }) == Has{"(scatter or gather)"});
  CHECK(suite(rooted, "Gather-2.log") == "gather");
  CHECK(suite(rooted, "scatter/2.log") == "scatter");
  CHECK(suite("+ mpirun ./scatter_perf -b 64\n" + rooted) == "scatter");
  CHECK(refusal([&] { suite("./gather_perf; ./scatter_perf\n" + rooted); }) == Has{"--collective"});
  CHECK(suite(rooted, "out.log", {"gather"}) == "gather");
  CHECK(refusal([&] { suite(rooted, "out.log", {"allreduce"}); }) ==
        Has{"not those of --collective allreduce"});

  const std::string bare = header + "4096 1024 float sum -1 45.50 0.00 0.00 0 44.25 0.00 0.00 0\n" + footer;
  CHECK(refusal([&] { read_log(bare); }) == Has{"--ranks N"});
  CHECK(contents(read_log(bare, "out.log", {.ranks = 2})) == sum_cases);
  CHECK(contents(read_log(header + sum_row + footer)) == sum_cases);
}

TEST_CASE("older and wider tables are read by their header") {
  CHECK(contents(read_log(
            preamble + "# size count type redop time algbw busbw error time algbw busbw error\n" +
            "4096 1024 float sum 45.50 0.09 0.09 2e-07 44.25 0.09 0.09 1e+00\n" + footer)) == sum_cases);
  CHECK(contents(read_log(preamble + "# size count type time algbw busbw error time algbw busbw error\n" +
                          "64 8 float 1.2e+07 2 1 0e+00 7 2 1 0e+00\n" + footer)) ==
        Has{"allgather/bench/dtype=float32,count=8,ranks=2 12000000;"});
  CHECK(contents(read_log(
            preamble +
            "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw "
            "busbw #wrong i_min i_max i_p99 i_cv% timestamp\n"
            "4096 1024 float sum -1 45.5 1 1 0 7 8 9 3 44.25 1 1 0 7 8 9 3 2026-01-02 03:04:05\n" +
            footer)) == sum_cases);
  CHECK(refusal([] { read_log("# bytes N type op time algbw busbw res time algbw busbw res\n"); }) ==
        Has{"since 2019"});
}

TEST_CASE("a log means the same however it was saved") {
  const std::string start = "  4096  1024  float  sum  -1";
  const std::string first = "  45.50  0.09  0.09  0";
  const std::string second = "  44.25  0.09  0.09  0\n";
  const std::string message = ":11:12 [0] NCCL INFO Channel 00 : 0 1 2 3\n";
  const std::vector<std::string> rows{
      sum_row,
      "node2" + message + sum_row,
      " 0 1 2 3 4 5 6 7 8\n" + sum_row,
      "  4096" + std::string(1, '\0') + sum_row.substr(6) + std::string(1, '\0') + "\n",
      start + "3f9a01" + message + "node2" + message + first + "3f9a01" + message + second,
      start + "77other" + message + first + "1e5" + message + second,
      start + "[2026-01-02 03:04:05] node2" + message + first + second,
      start + "\n\nnode2:11:12 [0] net.cc:5 NCCL WARN slow 1 2 3 4\n" + first + second,
      start + "NCCL version 2.28.3+cuda13.0\n" + first + second,
      start + "[1,0]<stdout>:" + first + "[1,1]<stdout>:node2" + message + second,
      "\x1b[32m" + start + "\x1b[0m" + first + "\x1b[1;31m" + second};
  for (const std::string& row : rows) {
    for (const char* prefix :
         {"", "[1,0]<stdout>:", "[prterun-a-1@1,0]<stdout>: ", "0: ", " 12:", "[03:04:05] ",
          "2026-01-02T03:04:05.1234567Z ", "job\tstep 2\t2026-01-02T03:04:05Z 01O ", "1767323045.123 ",
          "Jan 2 03:04:05 7 8 runner: ", "\x1b_bk;t=1767323045\a", "> "}) {
      const std::string text = with_prefix(prefix, log_with(row));
      CAPTURE(text);
      CHECK(contents(read_log(text)) == sum_cases);
    }
  }
  const std::string windows = boost::replace_all_copy(log_with(sum_row), "\n", "\r\n");
  std::string little;
  for (const char c : windows) little += {c, '\0'};
  const std::string big = '\0' + little.substr(0, little.size() - 1);
  for (const std::string& bytes :
       {windows, "\xef\xbb\xbf" + windows, little, big, "\xff\xfe" + little, "\xfe\xff" + big})
    CHECK(contents(read_log(bytes)) == sum_cases);
}

TEST_CASE("a log's failures are kept") {
  CHECK(contents(read_log(log_with("4096 1024 float sum -1 45.5 1 1 0 44 1 1 1e+06\n"))) ==
        Has{"inplace failed"});
  CHECK(contents(read_log(log_with("4096 1024 float sum -1 N/A N/A N/A 3 44 1 1 0\n"))) ==
        Has{"ranks=2 failed"});
  CHECK(contents(read_log(log_with(sum_row + "8 2 float sum -1 N/A N/A N/A N/A 4 1 1 0\n"))) ==
        Has{"count=2,ranks=2 failed"});
  CHECK(read_log(log_with("8 2 float sum -1 N/A N/A N/A N/A 4 1 1 0\n"), "all_reduce").cases.size() == 1);
  CHECK(contents(read_log(preamble + header + sum_row + "# Out of bounds values : 2 FAILED\n")) ==
        Has{"wrong results"});
  CHECK(contents(read_log(preamble + header + sum_row +
                          "8 2 float sum -1node2: Test NCCL failure common.cu:9\n")) ==
        Has{"line 6: 8 2 float sum -1node2: Test NCCL failure"});
  CHECK(contents(read_log(preamble + log_with(sum_row))) == Has{"line 1: the launch was cut short"});
  CHECK(contents(read_log(log_with(sum_row) + "+ grep -q 'Test failure' out\n")) == sum_cases);
  CHECK(refusal([] { read_log(log_with("4096 1024 float sum -1 45,50 0,09 0,09 0 44,25 0,09 0,09 0\n")); }) ==
        Has{"out.log, line 5: the row has 0 figures"});
  CHECK(refusal([] { read_log(log_with("4096 1024 float4 sum -1 4 1 1 0 4 1 1 0\n")); }) == Has{"float4"});
  CHECK(refusal([] { read_log(log_with(sum_row.substr(14))); }) == Has{"line 5: there are a row's figures"});
}

TEST_CASE("no part of a log passes for the whole, and no damage does more than get it refused") {
  const std::string whole = log_with(sum_row + "8192 2048 float sum -1 50.5 1 1 0 51.5 1 1 0\n");
  const Side old_side = read_log(whole);
  const auto code_of = [&](const std::string& text) {
    try {
      const std::optional<Side> side = side_of_log(text, "out.log");
      return side ? exit_code_of(compare(old_side, *side, {})) : 2;
    } catch (const UsageError&) {
      return 2;
    }
  };
  for (std::size_t size = 0; size < whole.find(" OK"); ++size) {
    CAPTURE(size);
    CHECK(code_of(whole.substr(0, size)) != 0);
  }
  std::mt19937 random{13};
  const std::vector<std::string> splinters{
      "\n", " ", "0", "-", "\x1b[", "\x1b", "N/A", ":1:1 [0] NCCL INFO ", "]<stdout>:", "1e999", header};
  for (int round = 0; round < 1500; ++round) {
    std::string text = whole;
    for (int edit = 0; edit < 3; ++edit) {
      const std::size_t at = random() % text.size();
      const std::size_t length = random() % 6;
      text.replace(at, length, splinters[random() % splinters.size()]);
    }
    CHECK_NOTHROW(code_of(text));
  }
}

TEST_SUITE_END();

}  // namespace dtest::testing
