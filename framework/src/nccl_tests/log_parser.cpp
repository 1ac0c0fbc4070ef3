// CI systems and launchers put all sorts of things before a line. So nothing here relies on where a line
// starts: a comment is found by its words, and a row by its type.
#include <algorithm>
#include <cctype>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "backend/variables.hpp"
#include "core/spelling.hpp"
#include "nccl_tests/log_tables.hpp"
#include "nccl_tests/log_text.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

using Words = std::span<const std::string_view>;

/// nccl-tests prints a row in pieces of this many figures, so NCCL's messages fall between those.
constexpr std::size_t piece = 4;
/// A line with more words is no part of a table, whose widest row has 23.
constexpr std::size_t most_words_in_row = 200;

std::optional<std::uint64_t> whole_number(std::string_view word) { return to_number<std::uint64_t>(word); }

/// The first number of a row, which a prefix may touch: 1024 for "0:1024".
std::optional<std::uint64_t> leading_number(std::string_view word) {
  return whole_number(word.substr(word.find_last_of(":]|>") + 1));
}

std::string_view word_after(std::string_view line, std::string_view key) {
  const std::vector<std::string_view> words = words_of(text_after(line, key).value_or(""));
  return words.empty() ? "" : words.front();
}

bool is_figure(std::string_view word) { return word == "N/A" || number_in(word); }

bool is_name(std::string_view word) { return word.front() >= 'a' && word.front() <= 'z'; }

std::size_t figures_at_end(Words words) {
  return static_cast<std::size_t>(std::find_if_not(words.rbegin(), words.rend(), is_figure) - words.rbegin());
}

/// Reads the tables in the output of one host, line by line.
class LogParser {
 public:
  /// It adds what it finds to `log`. `label` is the host's name before each line, or empty.
  LogParser(Log& log, std::string label) : log_(log), label_(std::move(label)) {}

  /// `whole` is undecorated. Throws UsageError, naming the line.
  void read(std::size_t number, const std::string& whole) {
    line_ = number;
    read_facts(whole);
    if (reports_failure(whole)) return fail(whole);
    const std::string_view line = before_nccl_message(whole, hosts_);
    const std::vector<std::string_view> words = words_of(line);
    if (words.empty() || words.size() > most_words_in_row || read_preamble(line) || read_header(words))
      return;
    if (const auto verdict = text_after(line, "Out of bounds values")) {
      read_footer(*verdict);
    } else if (!in_table()) {
      if (text_after(line, "_perf") && !text_after(line, "Collective test")) table_.commands += whole + "\n";
    } else if (!begin_row(words)) {
      row_ ? continue_row(words) : refuse_stray_figures(words);
    }
  }

  void finish() { break_off(); }

 private:
  [[nodiscard]] bool in_table() const { return table_.line > 0; }

  void add_fact(std::string_view name, std::string_view value) {
    if (!value.empty()) log_.facts[printable_line(name)].insert(printable_line(value));
  }

  void read_facts(std::string_view line) {
    add_fact("nccl-tests", word_after(line, "nccl-tests version "));
    const std::string_view version = word_after(line, "NCCL version ");
    if (!version.empty() && whole_number(version.substr(0, 1)))
      add_fact("library", fmt::format("nccl {}", version.substr(0, version.find('+'))));
    if (const auto code = whole_number(word_after(line, "nccl-library=")); code > 0)
      add_fact("library", nccl_library_name(*code));
    if (const auto own = text_after(line, "in place of nccl-tests, backend ")) {
      const std::string_view rest = trimmed(text_after(*own, " (").value_or(""));
      add_fact("library", fmt::format("{} {}", word_after(*own, ""), rest.substr(0, rest.rfind(')'))));
    }
    add_fact("CUDA driver", word_after(line, "NCCL INFO cudaDriverVersion "));
    const std::string_view variable = word_after(line, "NCCL INFO ");
    if (auto value = text_after(line, " set by environment to "); value && variable.starts_with("NCCL_")) {
      value = trimmed(*value);
      value->remove_suffix(value->ends_with('.') ? 1 : 0);
      add_fact(variable, is_public_variable(variable) ? *value : withheld);
    }
  }

  /// Reads a line above a table. A line that comes a second time starts the next launch.
  bool read_preamble(std::string_view line) {
    if (const auto program = word_after(line, "Collective test starting:"); !program.empty()) {
      if (in_table() || has_settings_ || !table_.program.empty()) break_off();
      table_.program = program;
    } else if (text_after(line, "nThread ") && text_after(line, " nGpus ")) {
      if (in_table() || has_settings_) break_off();
      has_settings_ = true;
      table_.grouped = whole_number(word_after(line, "agg iters:")).value_or(1);
      table_.graph = whole_number(word_after(line, "graph:")).value_or(0);
      table_.unalign = whole_number(word_after(line, "unalign:")).value_or(0);
      add_fact("warm-up iterations", word_after(line, "warmup iters:"));
      add_fact("iterations", word_after(text_after(line, "warmup iters:").value_or(""), "iters:"));
    } else if (const auto how = text_after(line, "Blocking Enabled:")) {
      table_.sync = text_after(*how, "outer") ? 3 : text_after(*how, "no barrier") ? 2 : 1;
    } else {
      return read_rank(line);
    }
    if (began_ == 0) began_ = line_;
    return true;
  }

  /// "#  Rank  0 Group  0 Pid   7684 on      node1 device  0 [0000:00:00] NAME"
  bool read_rank(std::string_view line) {
    const auto rest = text_after(line, "Rank ");
    const auto rank = whole_number(word_after(line, "Rank "));
    if (!rank || !text_after(*rest, " Pid ") || !text_after(*rest, " device ")) return false;
    side_limits::ranks.check(*rank, fmt::format("line {}", line_));
    if (in_table()) break_off();
    const std::string host{word_after(*rest, " on ")};
    if (!host.empty()) hosts_.insert(host);
    const std::string_view group = word_after(*rest, "Group ");
    if (table_.ranks.empty()) group_ = group;
    if (group == group_ && numbers_.insert(*rank).second) {
      table_.ranks.push_back({static_cast<int>(*rank), printable_line(host),
                              printable_line(trimmed(text_after(*rest, "] ").value_or("")))});
    }
    is_split_ = is_split_ || group != group_;
    table_.least_ranks = is_split_ ? numbers_.size() : *numbers_.rbegin() + 1;
    table_.has_gaps = table_.least_ranks > numbers_.size();
    return true;
  }

  bool read_header(Words words) {
    const auto is_time = [](std::string_view word) { return word == "time" || word == "cputime"; };
    const auto has = [&](std::string_view name) { return std::ranges::count(words, name) > 0; };
    if (!has("type") || !has("algbw") || !has("busbw")) return false;
    const auto type = std::ranges::find(words, "type");
    prefix_words_ = static_cast<std::size_t>(std::max<std::ptrdiff_t>(type - words.begin() - 3, 0));
    words = Words{type, words.end()};
    const bool has_root = has("root");
    const Words figures{std::ranges::find_if(words, is_time), words.end()};
    std::vector<std::size_t> halves;
    for (std::size_t i = 0; i + piece <= figures.size(); ++i) {
      if (is_time(figures[i]) && figures[i + 1] == "algbw" && figures[i + 2] == "busbw" &&
          (figures[i + 3] == "#wrong" || figures[i + 3] == "error")) {
        halves.push_back(i);
      }
    }
    if (halves.empty() || halves.size() > 2) {
      throw UsageError(
          fmt::format("line {}: the table lacks the columns 'time algbw busbw #wrong' (or 'error') of "
                      "nccl-tests since 2019",
                      line_));
    }
    if (in_table()) break_off();
    table_.line = line_;
    table_.cpu_time = figures.front() == "cputime";
    table_.counts_wrong = has("#wrong");
    has_root_ = has_root;
    halves_ = std::move(halves);
    return true;
  }

  /// "size count type [redop] [root] figures..."
  bool begin_row(Words words) {
    std::size_t at = 2;
    while (at < words.size() &&
           !(is_name(words[at]) && whole_number(words[at - 1]) && leading_number(words[at - 2])))
      ++at;
    if (at >= words.size()) return false;
    LogRow row{line_, *leading_number(words[at - 2]), *whole_number(words[at - 1])};
    try {
      row.dtype = parse_dtype(words[at]);
    } catch (const UsageError& error) {
      if (begin_row(words.subspan(at))) return true;  // those numbers were a prefix
      if (at < prefix_words_ || figures_at_end(words) < piece) return false;
      throw UsageError(fmt::format("line {}: {}", line_, error.what()));
    }
    require_whole_row();
    words = words.subspan(at + 1);
    if (!words.empty() && is_name(words.front())) {
      if (words.front() != "none")
        row.op = prefixed(fmt::format("line {}: ", line_), [&] { return parse_op(words.front()); });
      words = words.subspan(1);
    }
    if (has_root_ && !words.empty()) {
      const auto root = whole_number(words.front());
      if (root ? *root > side_limits::ranks.most : words.front() != "-1")
        throw UsageError(fmt::format("line {}: '{}' is no root", line_, printable(words.front(), 40)));
      if (root) row.root = static_cast<int>(*root);
      words = words.subspan(1);
    }
    row_ = std::move(row);
    figures_.clear();
    add_figures({words.begin(), std::ranges::find_if_not(words, is_figure)});
    return true;
  }

  void continue_row(Words words) {
    // -S ends a row with the date and the time.
    if (words.size() > 2 && std::ranges::count(words.back(), ':') == 2) words = words.first(words.size() - 2);
    add_figures(words.last(figures_at_end(words) / piece * piece));
  }

  /// A row whose start is damaged must not vanish. Others print runs of numbers too, but whole ones.
  void refuse_stray_figures(Words words) const {
    const std::size_t figures = halves_.back() + piece;
    if (failed_ || figures_at_end(words) < figures) return;
    if (!std::ranges::all_of(words.last(figures), [](auto word) { return whole_number(word).has_value(); }))
      throw UsageError(fmt::format("line {}: there are a row's figures, but no size, count and type", line_));
  }

  void add_figures(Words words) {
    for (const std::string_view word : words) figures_.push_back(number_in(word));
    if (figures_.size() < halves_.back() + piece) return;
    for (const std::size_t at : halves_)
      row_->halves.push_back({figures_[at], figures_[at + 1], figures_[at + 2], figures_[at + 3]});
    side_limits::rows.check(++log_.rows);
    table_.rows.push_back(*std::exchange(row_, std::nullopt));
  }

  void require_whole_row() const {
    if (!row_) return;
    throw UsageError(fmt::format("line {}: the row has {} that can be read, and its header asks for {}",
                                 row_->line, counted(figures_.size(), "figure"), halves_.back() + piece));
  }

  void read_footer(std::string_view verdict) {
    if (!text_after(verdict, "OK") && !text_after(verdict, "FAILED") && !text_after(verdict, "N/A")) return;
    require_whole_row();
    table_.passed = !(in_table() ? text_after(verdict, "FAILED").has_value() : says_failed(verdict));
    if (!table_.passed) log_.add_problem(fmt::format("line {}: the launch had wrong results", line_));
    if (in_table()) end_launch();
  }

  /// Every rank reports a failure, at each level of its stack. The first tells the cause.
  void fail(std::string_view line) {
    if (!std::exchange(failed_, true)) {
      log_.add_problem(fmt::format("line {}: {}", line_, printable(printable_line(trimmed(line)), 300)));
    }
    row_.reset();
  }

  void break_off() {
    if (in_table() && !failed_) {
      log_.add_problem(fmt::format("line {}: the table was cut short: no line 'Out of bounds values' ends it",
                                   table_.line));
    } else if (began_ > 0 && !failed_) {
      log_.add_problem(fmt::format("line {}: the launch was cut short before its table", began_));
    }
    end_launch();
  }

  void end_launch() {
    table_.label = label_;
    if (in_table()) log_.tables.push_back(std::move(table_));
    side_limits::launches.check(log_.tables.size());
    table_ = {};
    row_.reset();
    numbers_.clear();
    began_ = 0;
    has_settings_ = failed_ = is_split_ = false;
  }

  Log& log_;
  std::string label_;
  std::size_t line_ = 0;
  std::set<std::string, std::less<>> hosts_;

  // Of the launch in progress.
  LogTable table_;
  std::size_t began_ = 0;
  bool has_settings_ = false;
  bool failed_ = false;
  std::string group_;
  bool is_split_ = false;  ///< It has further groups, so the ranks of the first are not numbered in a row.
  std::set<std::uint64_t> numbers_;  ///< Of its ranks.
  std::size_t prefix_words_ = 0;     ///< Before the header's "# size count type".
  bool has_root_ = false;
  std::vector<std::size_t> halves_;  ///< Where each starts among a row's figures.
  std::optional<LogRow> row_;        ///< One that still lacks figures.
  std::vector<std::optional<double>> figures_;
};

/// Calls `visit(number, line)` for each line that is not empty, without its colours and mpirun's tags.
template <class Visit>
void each_line(std::string_view text, Visit visit) {
  // A folder of logs may also hold a core dump or an archive, whose long lines are no reason to refuse it.
  const bool has_table = text.find("busbw") != std::string_view::npos;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.size() <= side_limits::line.most) {
      if (!line.empty()) visit(number, undecorated(line));
    } else if (has_table) {
      side_limits::line.check(line.size(), fmt::format("line {}", number));
    }
  }
}

/// "node1" of "node1: text". Empty if the line has no such label.
std::string_view label_of(std::string_view line) {
  line = trimmed(line);
  const auto is_of_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(line, is_of_name) - line.begin());
  return line.substr(size) == ":" || line.substr(size).starts_with(": ") ? line.substr(0, size) : "";
}

}  // namespace

// A log may hold the interleaved output of several hosts, which pdsh, clush and `srun --label` mark with
// "name: ". The lines of each go to a parser of their own.
Log parse_log(std::string_view text) {
  Log log;
  std::map<std::string, LogParser, std::less<>> labelled;
  // What the names of hosts with a table have in common: "node" for node1 and node2, "" for srun's numbers.
  std::set<std::string> stems;
  each_line(text, [&](std::size_t, const std::string& line) {
    const std::string label{label_of(line)};
    if (label.empty() || !text_after(line, "algbw") || !text_after(line, "busbw")) return;
    labelled.try_emplace(label, log, label);
    stems.insert(without_digits(label));
    side_limits::launches.check(labelled.size());
  });
  // Under srun, the other tasks of one job have labels and no table.
  if (stems.erase("") > 0 && labelled.size() == 1) labelled.clear();

  LogParser others{log, ""};
  std::set<std::string, std::less<>> silent;
  each_line(text, [&](std::size_t number, const std::string& line) {
    const std::string_view label = label_of(line);
    if (const auto own = labelled.find(label); own != labelled.end()) return own->second.read(number, line);
    others.read(number, line);
    if (stems.contains(without_digits(label)) && silent.emplace(label).second)
      log.add_problem(fmt::format("line {}: {} printed no table", number, label));
  });
  for (auto& [label, parser] : labelled) parser.finish();
  others.finish();
  return log;
}

}  // namespace dtest
