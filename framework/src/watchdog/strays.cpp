#include "watchdog/strays.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <system_error>

#include "util/text.hpp"

namespace dtest::strays {
namespace {

enum class SlotState : std::uint8_t { empty, in_use, full };

struct Slot {
  std::optional<std::uint64_t> serial;
  Kind kind;
  bool had_data;
  std::array<char, 256> site;
  std::array<char, 4096> text;
  std::array<char, 1024> file;
  int line;
};

/// When all slots are full, further findings are dropped. Those in the slots fail the run.
struct SharedSlots {
  static constexpr std::size_t size = 32;

  std::array<std::atomic<SlotState>, size> states;
  std::array<Slot, size> slots;
};

SharedSlots* shared_slots = nullptr;
pid_t owner = 0;

template <std::size_t Size>
void store(std::array<char, Size>& field, std::string_view text) {
  field[text.copy(field.data(), Size - 1)] = '\0';
}

bool acquire(std::size_t index, SlotState expected) {
  std::atomic<SlotState>& state = shared_slots->states[index];
  return state == expected && state.compare_exchange_strong(expected, SlotState::in_use);
}

template <class Wanted>
std::vector<Finding> take(Wanted wanted) {
  static std::atomic_flag taking;  // A slot that one thread looks at must not be missed by another.
  while (taking.test_and_set()) continue;
  std::vector<Finding> findings;
  for (std::size_t index = 0; shared_slots != nullptr && index < SharedSlots::size; ++index) {
    const Slot& slot = shared_slots->slots[index];
    if (shared_slots->states[index] != SlotState::full || !wanted(slot.serial)) continue;
    findings.push_back({.kind = slot.kind,
                        .site = printable(slot.site.data()),
                        .text = printable(slot.text.data()),
                        .had_data = slot.had_data,
                        .location = {printable(slot.file.data()), slot.line}});
    shared_slots->states[index] = SlotState::empty;
  }
  taking.clear();
  return findings;
}

}  // namespace

void open() {
  void* memory =
      mmap(nullptr, sizeof(SharedSlots), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  shared_slots = new (memory) SharedSlots;
  owner = getpid();
}

bool in_child() { return owner != 0 && getpid() != owner; }

void add(const Finding& finding, std::optional<std::uint64_t> serial) {
  for (std::size_t index = 0; index < SharedSlots::size; ++index) {
    if (!acquire(index, SlotState::empty)) continue;
    Slot& slot = shared_slots->slots[index];
    slot.serial = serial;
    slot.kind = finding.kind;
    slot.had_data = finding.had_data;
    store(slot.site, finding.site);
    store(slot.text, finding.text);
    store(slot.file, finding.location.file);
    slot.line = finding.location.line;
    shared_slots->states[index] = SlotState::full;
    return;
  }
}

std::vector<Finding> claim(std::uint64_t serial) {
  return take([&](const auto& own) { return own == serial; });
}

std::vector<Finding> take_unclaimed(std::uint64_t running) {
  return take([&](const auto& own) { return own != running; });
}

}  // namespace dtest::strays
