#include "commands/reproduce/shrink.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "commands/reproduce/step_data.hpp"

namespace dtest::reproduce {
namespace {

constexpr std::size_t most_steps_one_by_one = 6;
constexpr int most_tries_at_removing = 60;

int size_of_group(const CallScript& script) { return static_cast<int>(script.members.size()); }

/// No more than take a few seconds.
u64 affordable_rounds(const CallScript& script, u64 wanted) {
  constexpr u64 bytes_in_a_job = u64{1} << 28;
  constexpr u64 bytes_like_a_call = 1024;
  u64 bytes = 0;
  for (const ScriptStep& step : script.steps)
    bytes += step.times * (bytes_like_a_call + size_of_call(step.call, size_of_group(script)));
  return std::clamp<u64>(bytes_in_a_job / bytes, std::min<u64>(wanted, 2), wanted);
}

/// Takes it out of its queue or group.
void isolate(ScriptStep& step) {
  step.section = 0;
  step.grouped = step.grouped && is_pairwise(step.call.collective);
}

/// Each root stays the same process if that is still a member.
CallScript on_members(CallScript script, std::vector<int> members) {
  const auto ranks = static_cast<int>(members.size());
  for (ScriptStep& step : script.steps) {
    Call& call = step.call;
    if (has_root(call.collective) && call.root < size_of_group(script)) {
      const auto found = std::ranges::find(members, script.members[static_cast<std::size_t>(call.root)]);
      if (found != members.end()) call.root = static_cast<int>(found - members.begin());
    }
    call.root %= ranks;
    // A rank cannot send to itself outside a group.
    if (is_pairwise(call.collective) && call.root == 0 && !step.grouped) {
      isolate(step);
      step.grouped = true;
    }
  }
  script.members = std::move(members);
  return script;
}

class Shrinker {
 public:
  explicit Shrinker(const RunScript& run) : run_(run) {}

  bool find(const CallScript& recording) {
    const CallScript all = on_members(recording, recording.members);
    const auto from = [&](std::size_t first, std::size_t end) {
      CallScript part = all;
      part.steps = {all.steps.begin() + static_cast<std::ptrdiff_t>(first),
                    all.steps.begin() + static_cast<std::ptrdiff_t>(end)};
      return part;
    };
    const auto repeated = [](CallScript script, u64 rounds) {
      script.rounds = affordable_rounds(script, rounds);
      return script;
    };
    CallScript last = from(all.failing, all.failing + 1);
    isolate(last.steps.front());
    last.steps.front().times = 1;
    if (adopt(last) || adopt(repeated(last, std::max<u64>(all.recorded + 1, 400)))) return true;
    for (const std::size_t earlier : {std::size_t{1}, std::size_t{8}, std::size_t{64}, all.failing}) {
      if (adopt(from(all.failing - std::min(earlier, all.failing), all.steps.size()))) return true;
    }
    return adopt(repeated(all, 50));
  }

  Shrunk shrink() {
    change(make_plain(7));  // Such data is also the quickest to check.
    settle_rounds();
    remove_steps();
    change([](ScriptStep& step) { step.times = 1; });
    change(isolate);
    for (std::size_t at = 0; at < std::min(best_.script.steps.size(), most_steps_one_by_one); ++at)
      lessen(at, [](ScriptStep& step) -> u64& { return step.times; });
    CallScript in_default_mode = best_.script;
    in_default_mode.mode.clear();
    adopt(in_default_mode);
    change([](ScriptStep& step) { step.fence = Fence::none; });
    change([](ScriptStep& step) { step.layout = {}; });
    change([](ScriptStep& step) { step.call.op = Op::sum; });
    for (const Dtype dtype : {Dtype::float32, Dtype::int32, Dtype::float16}) {
      change([&](ScriptStep& step) {
        const Format format = format_of(step.call.dtype);
        const bool is_float8 = format.is_float && format.bytes == 1;
        if (format.bytes != 4 && (dtype != Dtype::float16 || is_float8)) step.call.dtype = dtype;
      });
    }
    remove_ranks();
    simplify_data();
    change([](ScriptStep& step) { step.call.count = std::min<std::size_t>(step.call.count, 1); });
    for (std::size_t at = 0; at < std::min(best_.script.steps.size(), most_steps_one_by_one); ++at)
      lessen(at, [](ScriptStep& step) -> u64& { return step.call.count; });
    if (!best_.comes_and_goes) look_for_rate();
    return best_;
  }

 private:
  /// Makes it the best script if it fails. One that was tried before is not run again.
  bool adopt(const CallScript& script) {
    if (!tried_.insert(hash_text(to_line(script))).second) return false;
    const Showing showing = run_(script);
    if (showing.wrong_rounds < least_wrong_rounds_) return false;
    best_.script = script;
    best_.showing = showing;
    return true;
  }

  /// A fault that shows in the same round each time needs no more rounds. One that comes and goes gets enough
  /// to show a dozen times.
  void settle_rounds() {
    CallScript script = best_.script;
    const u64 first = best_.showing.round;
    script.rounds = first + 1;
    const auto shows_there = [&] {
      const Showing showing = run_(script);
      return showing.wrong_rounds > 0 && showing.round == first;
    };
    const u64 wrong = best_.showing.wrong_rounds;
    const bool is_scattered = wrong > 1 && wrong < best_.script.rounds - first;
    if (!is_scattered && shows_there() && shows_there()) {
      best_.script = script;
      return;
    }
    best_.comes_and_goes = true;
    if (!is_scattered) {
      script.rounds = affordable_rounds(script, std::max<u64>(400, 10 * best_.script.rounds));
      adopt(script);
    }
    script.rounds =
        affordable_rounds(script, std::max<u64>(100, 12 * best_.script.rounds / best_.showing.wrong_rounds));
    adopt(script);
    least_wrong_rounds_ = std::clamp<u64>(best_.showing.wrong_rounds / 2, 1, 6);
  }

  /// A fault may strike the same calls in every job, and still only some of them.
  void look_for_rate() {
    CallScript script = best_.script;
    script.rounds = affordable_rounds(script, 400);
    if (best_.script.rounds > 1 || !std::ranges::all_of(script.steps, &ScriptStep::is_plain)) return;
    const Showing showing = run_(script);
    if (showing.wrong_rounds > 1 && 2 * showing.wrong_rounds < script.rounds)
      best_ = {.script = script, .showing = showing, .comes_and_goes = true};
  }

  /// Leaves out ever shorter stretches of `items`, for as long as `without` gives a script that fails.
  template <class Size, class Without>
  void remove(Size size, Without without) {
    int tries = 0;
    for (std::size_t length = std::bit_floor(size()) / (std::has_single_bit(size()) ? 2 : 1); length > 0;
         length /= 2) {
      for (std::size_t end = size(); end > 0 && tries < most_tries_at_removing;
           end -= std::min(length, end)) {
        const std::size_t first = end - std::min(length, end);
        if (end - first == size()) continue;
        ++tries;
        adopt(without(static_cast<std::ptrdiff_t>(first), static_cast<std::ptrdiff_t>(end)));
      }
    }
  }

  void remove_steps() {
    CallScript cut = best_.script;
    cut.steps.resize(best_.showing.step + 1);
    adopt(cut);
    // One earlier call is the commonest cause.
    if (const auto& steps = best_.script.steps; steps.size() > 2) {
      cut = best_.script;
      cut.steps = {steps[steps.size() - 2], steps.back()};
      adopt(cut);
    }
    remove([&] { return best_.script.steps.size(); },
           [&](std::ptrdiff_t first, std::ptrdiff_t end) {
             CallScript script = best_.script;
             script.steps.erase(script.steps.begin() + first, script.steps.begin() + end);
             return script;
           });
  }

  void remove_ranks() {
    std::vector<int> ascending = best_.script.members;
    std::ranges::sort(ascending);
    adopt(on_members(best_.script, ascending));
    remove([&] { return best_.script.members.size(); },
           [&](std::ptrdiff_t first, std::ptrdiff_t end) {
             std::vector<int> members = best_.script.members;
             members.erase(members.begin() + first, members.begin() + end);
             return on_members(best_.script, members);
           });
  }

  /// Tries it on all steps, and else on each.
  template <class Change>
  void change(const Change& apply) {
    CallScript script = best_.script;
    std::ranges::for_each(script.steps, apply);
    if (to_line(script) == to_line(best_.script) || adopt(script) ||
        script.steps.size() > most_steps_one_by_one)
      return;
    for (std::size_t at = 0; at < best_.script.steps.size(); ++at) change_one(at, apply);
  }

  template <class Change>
  bool change_one(std::size_t at, const Change& apply) {
    CallScript script = best_.script;
    apply(script.steps[at]);
    return to_line(script) != to_line(best_.script) && adopt(script);
  }

  /// Halves a number as often as can be. An odd one stays odd, as a fault may be in a buffer's tail.
  template <class Number>
  void lessen(std::size_t at, Number number) {
    const u64 start = number(best_.script.steps[at]);
    int failing = 0;
    for (int passing = static_cast<int>(std::bit_width(start)); passing - failing > 1;) {
      const int halvings = (failing + passing) / 2;
      const bool fails =
          change_one(at, [&](ScriptStep& step) { number(step) = start >> halvings | (start & 1); });
      (fails ? failing : passing) = halvings;
    }
  }

  [[nodiscard]] std::function<void(ScriptStep&)> make_plain(u64 period) const {
    return [period, ranks = size_of_group(best_.script)](ScriptStep& step) {
      if (step.period > 0 || !can_be_plain(step.call, ranks)) return;
      step.is_plain = true;
      step.period = period;
    };
  }

  /// Small whole numbers, or else as few as can be of the values around the first wrong one.
  void simplify_data() {
    change(make_plain(7));
    CallScript script = best_.script;
    for (std::size_t at = 0; at < script.steps.size(); ++at) {
      if (at != best_.showing.step) make_plain(7)(script.steps[at]);
    }
    adopt(script);
    for (std::size_t at = best_.script.steps.size(); at-- > 0;) {
      const u64 index = at == best_.showing.step ? best_.showing.index : 0;
      for (const u64 period : {1U, 4U, 32U, 0U, 256U, 2048U, 16384U}) {
        if (best_.script.steps[at].period > 0) break;
        change_one(at, [&](ScriptStep& step) {
          if (period == 0) return make_plain(61)(step);
          step.period = period;
          step.window = index / period * period;
        });
      }
    }
  }

  const RunScript& run_;
  Shrunk best_;
  u64 least_wrong_rounds_ = 1;
  std::set<u64> tried_;
};

}  // namespace

std::optional<Shrunk> shrink(const CallScript& recording, const RunScript& run) {
  Shrinker shrinker{run};
  if (!shrinker.find(recording)) return std::nullopt;
  return shrinker.shrink();
}

}  // namespace dtest::reproduce
