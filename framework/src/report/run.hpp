// A run as the journal tells it. Every report is a view of this.
#pragma once

#include <array>
#include <optional>

#include "core/result.hpp"

namespace dtest {

struct CaseRecord {
  std::string id;
  std::size_t test = 0;  ///< An index into `Run::tests`.
  Outcome outcome;
};

struct TestRecord {
  std::string suite;
  std::string name;
  std::string file =
      {};  ///< As the compiler had it. Empty for a benchmark of the library, and in older journals.

  friend bool operator==(const TestRecord&, const TestRecord&) = default;
};

/// A failure of start-up or shutdown. Reports show it as a case of the suite "dtest".
struct Incident {
  std::string stage;
  Outcome outcome;
};

struct Run {
  enum class State : std::uint8_t { open, complete, cut_short, setup_failed };

  RunInfo info;
  std::vector<TestRecord> tests;
  std::vector<CaseRecord> cases;  ///< The whole plan, in order.
  std::vector<Incident> incidents;
  /// What a command adds, such as a comparison, as JSON text. Each is a field of results.json.
  std::map<std::string, std::string> sections;
  State state = State::open;
  int attempts = 1;
  double seconds = 0;

  /// Calls `visit(id, test, outcome)` for each case, and then for each incident.
  template <class Visit>
  void each(Visit visit) const {
    for (const CaseRecord& record : cases) visit(record.id, tests[record.test], record.outcome);
    for (const Incident& incident : incidents) {
      visit("dtest/" + incident.stage, TestRecord{"dtest", incident.stage}, incident.outcome);
    }
  }

  /// The first case without a result that counts; the number of cases if there is none.
  [[nodiscard]] std::size_t next_case() const;
  /// Whether the run has ended with no case left for --resume.
  [[nodiscard]] bool is_finished() const { return state == State::complete && next_case() == cases.size(); }
};

class Tally {
 public:
  Tally() = default;
  explicit Tally(const Run& run);

  void add(Status status) { ++counts_.at(static_cast<std::size_t>(status)); }
  [[nodiscard]] std::size_t operator[](Status status) const {
    return counts_.at(static_cast<std::size_t>(status));
  }

  /// "7 passed, 0 failed, 2 skipped"
  [[nodiscard]] std::string describe() const;

 private:
  std::array<std::size_t, status_names.size()> counts_{};
};

int exit_code_of(const Run& run);

/// The command that repeats one case; the whole run for an empty `id`. `repeats` replaces the run's own
/// options for that.
std::string rerun_line(const RunInfo& info, const std::string& id,
                       const std::optional<std::string>& repeats = {});

}  // namespace dtest
