#pragma once

#include <memory>
#include <string>
#include <typeindex>
#include <vector>

namespace dtest {

/// What the cases of one suite share. Making a state may be collective, so all ranks of a group size keep or
/// drop theirs together.
class SuiteStates {
 public:
  struct Entry {
    std::type_index type;
    std::size_t ranks;
    std::shared_ptr<void> state;
    bool is_new = true;  ///< Made in the case that is running.
  };

  SuiteStates() = default;
  SuiteStates(const SuiteStates&) = delete;
  SuiteStates& operator=(const SuiteStates&) = delete;
  ~SuiteStates() { clear(); }

  std::vector<Entry> entries;

  /// On every rank, whether or not it takes part in the case.
  void begin_case(const std::string& suite) {
    if (suite != suite_) clear();
    suite_ = suite;
    for (Entry& entry : entries) entry.is_new = false;
  }

  /// After a case that some rank left early, and so may lack what the others made.
  void drop_new() {
    while (!entries.empty() && entries.back().is_new) entries.pop_back();
  }

 private:
  /// The latest goes first, as it may use an earlier one.
  void clear() {
    while (!entries.empty()) entries.pop_back();
  }

  std::string suite_;
};

}  // namespace dtest
