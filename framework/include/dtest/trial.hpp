#pragma once

#include <memory>

#include <dtest/world.hpp>

namespace dtest {

/// Who gives a Trial its memory. A library may register only its own kind, as NCCL that of ncclMemAlloc.
/// Memory that is `watched` shows writes far beyond a buffer. On the host it also shows reads beyond it, and
/// an input that is changed and then restored. It ignores a Layout's offsets.
/// The last two are the library's memory, registered with the World. `platform` follows the case's axis
/// `memory`.
enum class Allocator : std::uint8_t { platform, library, watched, registered, window };

namespace detail {
struct Seat;
}

/// The buffers and the evidence for one call: a fresh input, an output full of poison, and guard bytes
/// around both. All ranks make the same trials in the same order. A trial that is never verified fails.
class Trial {
 public:
  /// Skips the case if the backend does not support the call, or if its result would prove nothing.
  Trial(World& world, const Call& call, Pattern pattern = Pattern::exact, Layout layout = {},
        Place place = Place{});
  Trial(World& world, const Call& call, Allocator allocator, Pattern pattern = Pattern::exact,
        Layout layout = {}, Place place = Place{});
  /// For `Clique::trials`.
  Trial(World& world, const detail::Seat& seat, const Call& call, Pattern pattern, Layout layout,
        Place place);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  /// With its root checked, or its shift within the ring.
  [[nodiscard]] const Call& call() const;
  [[nodiscard]] Layout layout() const;
  /// It carries this rank's scalar for `Op::premulsum`.
  [[nodiscard]] View input() const;
  /// In place, it shares the input's memory.
  [[nodiscard]] View output() const;
  /// For an uneven collective.
  [[nodiscard]] Blocks sent() const;
  [[nodiscard]] Blocks received() const;

  /// Makes the call on the trial's World.
  void run(Place place = Place{}) const;

  /// Checks the output, the input and the guards on this rank. Like CHECK, it records a failure and returns.
  bool verify();
  /// Fills the same buffers with new data, to be verified again.
  void renew();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dtest
