// Reads the tables in the output of one host, line by line.
#pragma once

#include <span>

#include "nccl_tests/log_tables.hpp"

namespace dtest {

class LogParser {
 public:
  /// It adds what it finds to `log`. `label` is the host's name before each line, or empty.
  LogParser(Log& log, std::string label) : log_(log), label_(std::move(label)) {}

  /// `whole` is undecorated. Throws UsageError, naming the line.
  void read(std::size_t number, const std::string& whole);
  void finish() { break_off(); }

 private:
  using Words = std::span<const std::string_view>;

  [[nodiscard]] bool in_table() const { return table_.line > 0; }
  void add_fact(std::string_view name, std::string_view value);
  void read_facts(std::string_view line);
  bool read_preamble(std::string_view line);
  bool read_rank(std::string_view line);
  bool read_header(Words words);
  bool begin_row(Words words);
  void continue_row(Words words);
  void refuse_stray_figures(Words words) const;
  void add_figures(Words words);
  void require_whole_row() const;
  void read_footer(std::string_view verdict);
  void fail(std::string_view line);
  void break_off();
  void end_launch();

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

}  // namespace dtest
