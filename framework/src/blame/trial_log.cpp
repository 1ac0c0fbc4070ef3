#include "blame/trial_log.hpp"

#include <tuple>

#include "core/calls.hpp"

namespace dtest {
namespace {

constexpr std::size_t most_entries = 200'000;
constexpr std::size_t most_steps = 4096;

auto shape_of(const ScriptStep& step) {
  const auto [collective, dtype, op, count, root] = step.call;
  return std::tuple{collective, dtype, op, count, root, step.layout, step.fence, step.grouped};
}

/// Like calls become one step. Queues of small ones do so too, as a long queue needs little memory.
bool continues(const ScriptStep& earlier, const ScriptStep& step) {
  constexpr std::size_t small = 64;
  const bool in_queues =
      earlier.section != 0 && step.section != 0 && !step.grouped && step.call.count <= small;
  return shape_of(earlier) == shape_of(step) && (earlier.section == step.section || in_queues);
}

}  // namespace

TrialLog::Entry* TrialLog::find(std::uint64_t number) {
  return count_ - number > entries_.size() ? nullptr : &entries_[entries_.size() - (count_ - number)];
}

std::uint64_t TrialLog::add(ScriptStep step, const void* input, const void* output) {
  if (buffers_.empty()) ++batches_;
  step.section = batches_;
  buffers_[input] = buffers_[output] = count_;
  entries_.push_back({step});
  if (entries_.size() > most_entries) entries_.pop_front();
  return count_++;
}

void TrialLog::start(const Operation& operation, std::uint64_t group) {
  const auto found =
      buffers_.find(operation.input.data != nullptr ? operation.input.data : operation.output.data);
  if (Entry* entry = found == buffers_.end() ? nullptr : find(found->second)) entry->group = group;
}

void TrialLog::forget(std::uint64_t number) {
  if (Entry* entry = find(number)) entry->step.times = 0;
}

void TrialLog::announce(CallScript script) const {
  constexpr std::size_t latest = 4;  // This rank may be ahead of the one that dies.
  if (!on_trial) return;
  for (std::size_t at = entries_.size() - std::min(latest, entries_.size()); at < entries_.size(); ++at) {
    ScriptStep& step = script.steps.emplace_back(entries_[at].step);
    step.section = 0;
    step.times = 1;
    step.grouped = is_pairwise(step.call.collective);
  }
  script.failing = script.steps.size() - 1;
  on_trial(script);
}

void TrialLog::fail(std::uint64_t number, CallScript script) {
  const Entry* const failing = find(number);
  if (script_ || failing == nullptr) return;
  const auto together = [&](std::size_t a, std::size_t b) {
    return std::max(a, b) < entries_.size() && entries_[a].step.section == entries_[b].step.section &&
           entries_[a].group == entries_[b].group;
  };
  std::uint64_t section = 0;
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    const Entry& entry = entries_[at];
    if (!together(at - 1, at)) ++section;
    if (&entry != failing && (entry.step.times == 0 || entry.step.call.count == 0)) continue;
    ScriptStep step = entry.step;
    step.section = together(at - 1, at) || together(at, at + 1) ? section : 0;
    step.grouped = entry.group != 0 && (step.section != 0 || is_pairwise(step.call.collective));
    if (script.steps.empty() || !continues(script.steps.back(), step)) {
      script.steps.push_back(step);
    } else if (&entry == failing) {
      step.times += script.steps.back().times;
      step.section = script.steps.back().section;
      script.steps.back() = step;
    } else {
      ++script.steps.back().times;
    }
    if (&entry == failing) script.failing = script.steps.size() - 1;
  }
  const std::size_t dropped = script.failing - std::min(script.failing, most_steps);
  script.steps.erase(script.steps.begin(), script.steps.begin() + static_cast<std::ptrdiff_t>(dropped));
  script.failing -= dropped;
  script.recorded = count_;
  script_ = std::move(script);
}

}  // namespace dtest
