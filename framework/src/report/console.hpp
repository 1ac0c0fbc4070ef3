// What a person reads: the set-up, progress, the first failures, and one verdict.
#pragma once

#include <chrono>
#include <set>

#include "os/streams.hpp"
#include "report/digest.hpp"

namespace dtest {

/// Shows a run as it goes. A command may have one of its own.
class Presenter {
 public:
  Presenter() = default;
  Presenter(const Presenter&) = delete;
  Presenter& operator=(const Presenter&) = delete;
  virtual ~Presenter() = default;

  /// It is not called for a run that ends before it has a plan.
  virtual void opening(const Run& run) = 0;
  virtual void finished(const Run& run, std::size_t index) = 0;
  virtual void incident(const Incident& incident) = 0;
  /// `folder` holds the reports; empty for none.
  virtual void closing(const Run& run, const std::string& folder) = 0;
};

/// Writes whole lines and never moves the cursor, so that it reads well in a log.
class Console : public Presenter {
 public:
  /// `margin` starts every line.
  explicit Console(bool color, std::string margin = "", LineSink sink = print_lines)
      : color_(color), margin_(std::move(margin)), sink_(std::move(sink)) {}

  void opening(const Run& run) override;
  void finished(const Run& run, std::size_t index) override;
  void incident(const Incident& incident) override;
  void closing(const Run& run, const std::string& folder) override;

  /// Failures are held back until their test ends, to be folded. A case's `id` must last until then.
  void result(const std::string& id, const TestRecord& test, const Outcome& outcome);
  void end_test();
  /// For a run that has ended: its failures from case `first` and from incident `first_incident` on, and the
  /// verdict.
  void replay(const Run& run, const std::string& folder, std::size_t first = 0,
              std::size_t first_incident = 0);

 private:
  void print(const std::string& text) const;
  [[nodiscard]] std::string label(std::string_view word, int color) const;

  bool color_;
  std::string margin_;
  LineSink sink_;
  TestDigest test_;
  std::set<std::string> shown_;
  std::size_t lines_shown_ = 0;
  bool warned_ = false;
  std::size_t notes_shown_ = 0;
  std::chrono::steady_clock::time_point last_progress_ = std::chrono::steady_clock::now();
};

/// "  ... 7 of 90 cases done, 1 failed"
std::string progress_line(const Run& run, std::size_t done);

/// Which rank is where, in a few lines however many ranks there are.
std::string rank_table(const std::vector<RankInfo>& ranks);

}  // namespace dtest
