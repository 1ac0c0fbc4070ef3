// For writing a fixture or a check of your own. dtest's own use nothing else.
#pragma once

#include <functional>
#include <memory>
#include <typeinfo>

#include <dtest/world.hpp>

namespace dtest {

class Runtime;
class Trial;

/// Sees the calls that are made on one World.
struct CallObserver {
  /// Before the ranks compare their calls. It may throw.
  std::function<void(const Call&)> on_submit = [](const Call&) {};
  /// Just before the library gets the call.
  std::function<void()> on_start = [] {};
};

/// A World's part in the case that is running.
class CaseHandle {
 public:
  enum class Failure : std::uint8_t { assertion, wrong_data };
  enum class Blame : std::uint8_t {
    as_check,     ///< This rank is a culprit only if it has had no data from others.
    this_rank,    ///< The check has evidence against it, as when it is outvoted.
    other_ranks,  ///< It only saw the fault.
  };

  explicit CaseHandle(World& world) : world_(world) {}

  /// The observer is called for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> observe(CallObserver observer) const;

  /// Every rank's text, on every rank, without the library under test. All ranks must call it with the same
  /// `step`, which is a literal. It gives nothing in a destructor whose case is over.
  [[nodiscard]] std::vector<std::string> exchange(const char* step, const std::string& text,
                                                  Place place) const;

  /// Like CHECK, it records a failure and returns.
  void fail(const std::string& text, Place place, Blame blame = Blame::as_check,
            Failure failure = Failure::assertion) const;
  /// For a wrong result that any rank may have caused. Failures with one `site`, which holds no values, count
  /// as one.
  void fail_for_wrong_data(const std::string& site, const std::string& text, Place place) const;
  /// Leaks of one `resource` count as one failure, and without one, those of one place do.
  void fail_for_leak(const std::string& text, Place place, const std::string& resource = "") const;
  /// Skips the case for something that no machine could run. --fail-on-skip lets that pass.
  [[noreturn]] void skip_unsupported(const std::string& reason) const;
  /// Whether the backend has such a call, whatever the algorithm. A mixture of calls leaves out the others.
  [[nodiscard]] bool backend_has(const Call& call) const;
  /// Throws Error inside a group, a queue or a capture.
  void require_outside_sections(std::string_view what) const;
  /// The case's deadline starts anew.
  void renew_deadline() const;
  /// The test touches its Trials only in stream 0, so the host need not wait for their data.
  void promise_own_stream() const;

  /// Makes a hang or crash name this call as the latest, though it does not go through the World.
  void record(const Call& call, Place place) const;
  /// Runs `body` and tells whether it found wrong data on this rank, which then fails nothing.
  [[nodiscard]] bool finds_wrong_data(const std::function<void()>& body) const;

  /// Whether the World still exists. It is the only method for one that may not.
  [[nodiscard]] bool is_live() const;
  /// Whether this rank has recorded a failure.
  [[nodiscard]] bool has_failed() const;
  /// Whether an exception is leaving the test.
  [[nodiscard]] bool is_unwinding() const;
  /// The World's platform, as dtest drives it.
  [[nodiscard]] Runtime& runtime() const;
  /// Whether some ranks of the job share a GPU.
  [[nodiscard]] bool shares_devices() const;
  /// New at each call, and the same on ranks that make the same calls.
  [[nodiscard]] std::uint64_t next_seed() const;
  /// A buffer for that collective, in the memory that the case's axis `memory` names. All ranks call it.
  [[nodiscard]] Memory allocate_operand(std::size_t bytes, Collective collective, Place place) const;
  /// A point in time, for `bytes_held_since`.
  [[nodiscard]] std::uint64_t allocation_mark() const;
  /// Of the platform's memory that was allocated after the mark, and is not yet released.
  [[nodiscard]] std::size_t bytes_held_since(std::uint64_t mark) const;

 private:
  World& world_;
};

// For a View of host memory. A long double holds every value of every type.
long double element_at(View values, std::size_t index);
/// As dtest's own messages show it.
std::string show_element(View values, std::size_t index);

namespace detail {

void* suite_state(const std::type_info& type, std::shared_ptr<void> (*make)(World&));

/// The running test's subject as an earlier case on this communicator left it; null if there is none.
std::shared_ptr<void> take_subject(World& world);
/// All ranks call it. The subject is kept unless this is its last case, the case has failed, or it may own a
/// World or a Graph.
void keep_subject(World& world, std::shared_ptr<void> subject);

/// Checks a user's reduction on the special values that the library makes no promise for. Returns false,
/// having checked nothing, if `run` left the arithmetic to such a library.
bool check_own_arithmetic(World& world, const Call& call, Layout layout,
                          const std::function<void(const Trial&)>& run);

/// How the reason starts for which a case outside a subject's domain is skipped.
inline constexpr const char* outside_domain = "the collective under test does not support it";

}  // namespace detail

}  // namespace dtest
