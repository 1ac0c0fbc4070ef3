// Takes a case through all its subcases, also through those after one that returned or was skipped.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include <dtest/test.hpp>

namespace dtest {

class SubcaseWalk {
 public:
  /// The walk of the running case. It outlives static destructors.
  static SubcaseWalk& current();

  void begin_case(const detail::Test& test);
  void begin_pass();
  /// Call it after a pass. Whether there may be a subcase that has not run; the next pass then enters it.
  [[nodiscard]] bool advance(bool was_skipped);
  /// Whether the latest pass did not get to the subcase that it was made for.
  [[nodiscard]] bool missed_due_subcase() const;

  // What doctest reports.
  void enter(std::string name, int line);
  void leave();

  // What SUBCASE reports and asks.
  /// False for a subcase that must be hidden from doctest.
  [[nodiscard]] bool come_to(std::string_view name, const detail::SubcaseSite& site);
  void note_early_exit(const detail::SubcaseSite& site, bool has_literal_name);

  /// "outer > inner". Any thread may ask.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool is_outside() const { return open_.empty(); }
  /// Whether the case has entered a subcase so far.
  [[nodiscard]] bool has_entered() const { return !entered_.empty(); }

 private:
  struct Level {
    std::string name;
    std::uint64_t key;  ///< Stands for the path down to here.
  };

  [[nodiscard]] std::uint64_t key_of(std::string_view name, int line) const;

  const detail::Test* test_ = nullptr;
  mutable std::mutex mutex_;  ///< For `open_`, which only the test's thread changes.
  std::vector<Level> open_;
  std::unordered_set<std::uint64_t> entered_;
  std::unordered_set<std::uint64_t> finished_;  ///< Hidden from doctest, once it has had to start afresh.
  bool starts_afresh_ = false;
  bool made_progress_ = false;  ///< In this pass.
  /// The subcases around the one that this pass left early, if it left one.
  std::optional<std::vector<Level>> around_exit_;
  std::optional<detail::SubcaseSite> last_seen_;  ///< In this pass, whether or not it was entered.
  bool exit_may_hide_ = false;
};

}  // namespace dtest
