#include "commands/reproduce/program.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/algorithm/string/replace.hpp>

#include "commands/reproduce/step_text.hpp"
#include "util/text.hpp"

namespace dtest::reproduce {
namespace {

std::vector<Helper> common_helpers() {
  return {{"report(", R"(static void report(int line, size_t i, long double got, long double expected) {
  if (wrong++ < 3) printf("rank %d, line %d: [%zu] is %.20Lg, not %.20Lg\n", job_rank, line, i, got, expected);
})"},
          {"EXPECT(",
           "#define EXPECT(got, expected) if ((got) != (expected)) report(__LINE__, i, got, expected)"},
          {"EXPECT_NEAR(",
           "#define EXPECT_NEAR(got, expected, bound) \\\n"
           "  if (!((got) - (expected) <= (bound) && (expected) - (got) <= (bound))) report(__LINE__, i, "
           "got, expected)"},
          {"as_number(", R"(// A float's bits, with one NaN for all and one zero for both.
static uint64_t as_number(uint64_t bits, uint64_t nan, uint64_t largest) {
  return (bits & nan) > largest ? nan : (bits & nan) == 0 ? 0 : bits;
})"},
          {"expect_blank(", R"(static void expect_blank(const void *start, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) EXPECT(((const unsigned char *)start)[i], 0xa5);
})"},
          {"new_buffer(",
           R"(// It starts `offset` bytes after a multiple of 256. It and 256 bytes on each side hold 0xa5.
static void *new_buffer(size_t bytes, size_t offset) {
  const size_t all = (bytes / 256 + 4) * 256;
  return (char *)memset(aligned_alloc(256, all), 0xa5, all) + 256 + offset;
})"},
          {"fenced_buffer(", R"(#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static void on_stray_access(int signal) {
  static const char text[] = "the library touched memory that is not its own to touch\n";
  _exit(write(2, text, sizeof text - 1) != 0 && signal != 0);
}

// It has inaccessible pages on each side, and touches those behind it if `at_end`.
static void *fenced_buffer(size_t bytes, int at_end) {
  const size_t page = sysconf(_SC_PAGESIZE), fence = 64 << 20, inside = (bytes + page - 1) / page * page;
  char *start = (char *)mmap(NULL, inside + 2 * fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + fence;
  mprotect(start, inside, PROT_READ | PROT_WRITE);
  signal(SIGSEGV, on_stray_access);
  return (char *)memset(start, 0xa5, inside) + (at_end ? inside - bytes : 0);
})"},
          {"expect_death(", R"(#include <signal.h>
#include <unistd.h>

static void on_death(int signal) {
  const char *text = !is_set_up ? "the set-up fails\n" : signal == SIGALRM ? "the call hangs\n" : "the call crashes\n";
  _exit((write(2, text, strlen(text)) != 0) + !is_set_up);
}

static void on_error(MPI_Comm *comm, int *code, ...) {
  char text[MPI_MAX_ERROR_STRING];
  int length;
  (void)comm;
  MPI_Error_string(*code, text, &length);
  fprintf(stderr, "the %s fails: %s\n", is_set_up ? "call" : "set-up", text);
  _exit(1 + !is_set_up);
}

// A crash, an error or 20 seconds without an end give the exit code 1, or 2 in the set-up.
static void expect_death(MPI_Comm members) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(members, handler);
  for (int i = 0; i < 5; ++i) signal(signals[i], on_death);
  alarm(20);
})"},
          {"set_access(", R"(static void set_access(void *buffer, size_t bytes, int access) {
  const size_t before = (uintptr_t)buffer % sysconf(_SC_PAGESIZE);
  mprotect((char *)buffer - before, before + bytes, access);
})"}};
}

constexpr const char* main_text = R"(int main(int argc, char **argv) {{
  static const int job_ranks[ranks] = {{{0}}};  // Those that take part, in their order.
  int job_size;
{4}  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &job_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job_size);
  if (job_size < {1}) {{
    fprintf(stderr, "this needs {1} ranks\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }}
  for (int i = 0; i < ranks; ++i)
    if (job_ranks[i] == job_rank) rank = i;
  MPI_Comm members;
{2}  MPI_Comm_split(MPI_COMM_WORLD, rank < 0 ? MPI_UNDEFINED : 0, rank, &members);
  if (rank >= 0) run(members{3});
  MPI_Finalize();
  return wrong > 0;
}}
)";

constexpr const char* local_rank_text = R"(  int local_rank;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &members);
  MPI_Comm_rank(members, &local_rank);
)";

std::string as_lines(const std::string& text) { return text.empty() ? "" : text + "\n"; }

std::string in_loop(const char* counter, u64 count, const std::string& statements) {
  if (count == 1) return statements;
  return fmt::format("for (size_t {0} = 0; {0} < {1}; ++{0}) {{\n  {2}\n}}\n", counter, count,
                     indented(trimmed(statements), "  "));
}

/// What all steps need before the first call.
struct Preamble {
  std::string tables;
  std::string buffers;
};

std::string section_text(const Shrunk& shrunk, std::size_t first, const Dialect& dialect,
                         Preamble& preamble) {
  const CallScript& script = shrunk.script;
  const ScriptStep& leader = script.steps[first];
  std::string prepared;
  std::string started;
  std::string checked;
  for (std::size_t at = first; at < section_end(script, first); ++at) {
    const StepText step{script, at, dialect};
    preamble.tables += step.tables() + "\n";
    preamble.buffers += step.allocate();
    prepared += step.each_turn(step.fill());
    started += step.start();
    checked += step.each_turn(step.check(shrunk.showing.symptom));
  }
  if (leader.grouped) started = as_lines(dialect.begin_group) + started + as_lines(dialect.end_group);
  return in_loop("turn", leader.section == 0 ? leader.times : 1,
                 prepared + started + as_lines(dialect.wait) + checked);
}

/// Those that `code` uses, directly or through one another.
std::string helpers_for(const std::string& code, const Dialect& dialect) {
  std::vector<Helper> all = common_helpers();
  all.insert(all.end(), dialect.helpers.begin(), dialect.helpers.end());
  std::string text;
  std::ranges::reverse(all);
  for (const Helper& helper : all) {
    if ((text + code).find(helper.name) != std::string::npos) text.insert(0, helper.text + "\n\n");
  }
  return text;
}

/// A backslash at the end of a line would make the next one part of the comment.
std::string as_comment(const std::string& text) {
  std::string comment;
  for (const std::string_view line : split(text, '\n')) {
    const std::string shown = printable_line(line.substr(0, line.find_last_not_of(" \t") + 1));
    comment += fmt::format("//{}{}{}\n", shown.empty() ? "" : " ", shown,
                           shown.ends_with('\\') || shown.ends_with("?\?/") ? " ." : "");
  }
  return comment;
}

}  // namespace

std::string write_program(const Shrunk& shrunk, const Dialect& dialect, const std::string& head) {
  const CallScript& script = shrunk.script;
  Preamble preamble;
  std::vector<std::string> sections;
  for (std::size_t first = 0; first < script.steps.size(); first = section_end(script, first))
    sections.push_back(section_text(shrunk, first, dialect, preamble));
  const bool may_die = !shrunk.showing.is_wrong_data();
  const std::string body =
      fmt::format("{}{}\n{}is_set_up = 1;{}\n\n{}\n{}", may_die ? "expect_death(members);\n" : "",
                  dialect.open(), preamble.buffers, may_die ? "\nalarm(20);" : "",
                  in_loop("round", script.rounds, fmt::to_string(fmt::join(sections, "\n"))), dialect.close);
  const std::string run =
      boost::replace_all_copy(fmt::format("static void run(MPI_Comm members{}) {{\n  {}\n}}\n\n",
                                          dialect.has_device ? ", int local_rank" : "", indented(body, "  ")),
                              "  \n", "\n");
  std::string settings;
  for (const auto& [name, value] : shrunk.showing.variables)
    settings += fmt::format("  setenv({:?}, {:?}, 1);\n", name, value);
  return fmt::format(
      "// Written by dtest reproduce.\n{}{}#include <math.h>\n#include <mpi.h>\n#include "
      "<stdint.h>\n#include <stdio.h>\n#include "
      "<stdlib.h>\n#include <string.h>\n\n"
      "enum {{ ranks = {} }};\nstatic int job_rank, rank = -1, wrong;\nstatic volatile int "
      "is_set_up;\n\n{}{}{}{}",
      as_comment(head), dialect.includes, script.members.size(), helpers_for(run, dialect), preamble.tables,
      run,
      fmt::format(main_text, fmt::join(script.members, ", "), std::ranges::max(script.members) + 1,
                  dialect.has_device ? local_rank_text : "", dialect.has_device ? ", local_rank" : "",
                  settings));
}

}  // namespace dtest::reproduce
