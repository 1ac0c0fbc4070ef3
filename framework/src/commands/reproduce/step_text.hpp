// The source code of one step of a script: its tables, its buffers, its call and its check.
#pragma once

#include "backend/dialect.hpp"
#include "commands/reproduce/showing.hpp"
#include "commands/reproduce/step_data.hpp"

namespace dtest::reproduce {

/// A step that is made several times is written within a loop over `turn`, and a script with several rounds
/// within one over `round`.
class StepText {
 public:
  /// Throws Error if the step cannot be written.
  StepText(const CallScript& script, std::size_t at, const Dialect& dialect);

  [[nodiscard]] std::string tables() const;
  [[nodiscard]] std::string allocate() const;
  [[nodiscard]] std::string fill() const;
  [[nodiscard]] std::string start() const;
  [[nodiscard]] std::string check(Showing::Symptom symptom) const;
  /// Within a section, it repeats the statements for each turn.
  [[nodiscard]] std::string each_turn(const std::string& statements) const;

 private:
  /// One that is allocated. In place there is only one, and the other lies within it.
  struct Buffer {
    std::string name;
    u64 count;
    u64 offset;
  };

  [[nodiscard]] bool has_arrays() const { return step_.section != 0 && step_.times > 1; }
  [[nodiscard]] bool is_fenced() const { return step_.fence != Fence::none && !dialect_.has_device; }
  /// A line for each buffer, with its name for {0}, its copy on a device for {1}, and its bytes for {2}.
  [[nodiscard]] std::string each_buffer(const char* line) const;
  [[nodiscard]] std::string name(const std::string& stem) const;
  [[nodiscard]] std::vector<Buffer> buffers() const;
  [[nodiscard]] std::string element(const std::string& table, const std::string& index) const;
  [[nodiscard]] std::string literal(u64 bits) const;
  [[nodiscard]] std::string check_output() const;
  [[nodiscard]] std::string check_element(const std::string& got, const std::string& from,
                                          const std::string& index) const;
  [[nodiscard]] CallText call_text() const;

  const CallScript& script_;
  const ScriptStep& step_;
  const Dialect& dialect_;
  int ranks_;
  std::size_t number_;
  StepData data_;
  Format format_;
  u64 period_;            ///< Of the tables, which hold no more than the calls use.
  bool in_bits_ = false;  ///< Whether floats are held as unsigned integers.
  bool has_bounds_ = false;
  std::string type_;
};

}  // namespace dtest::reproduce
