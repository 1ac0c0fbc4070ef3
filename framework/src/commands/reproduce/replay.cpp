// The job that `dtest reproduce` starts for each script that it tries. It does as the written program will.
#include <algorithm>
#include <cstring>
#include <deque>
#include <set>

#include "cli/command.hpp"
#include "commands/reproduce/showing.hpp"
#include "commands/reproduce/step_data.hpp"
#include "job/job_command.hpp"
#include "job/rank_main.hpp"
#include "oracle/oracle.hpp"
#include "platform/pool.hpp"
#include "platform/watched_buffer.hpp"
#include "report/run_log.hpp"
#include "util/errors.hpp"
#include "world/team.hpp"

namespace dtest::reproduce {

DTEST_JSON_FIELDS(Showing, wrong_rounds, round, step, index, symptom, variables)

namespace {

using Symptom = Showing::Symptom;

constexpr std::size_t most_steps_with_buffers = 8;

/// A buffer with its margins, and a copy of it on the host.
class Mirrored {
 public:
  Mirrored(Runtime& runtime, std::size_t bytes, std::size_t offset, Fence fence)
      : runtime_(runtime), host_(bytes + 2 * margin) {
    if (fence == Fence::none) memory_ = runtime.pool().allocate(host_.size() + margin);
    start_ = fence == Fence::none ? static_cast<std::byte*>(memory_.data()) + offset % margin
                                  : watched_.emplace(runtime, bytes, fence == Fence::behind).data() - margin;
  }

  [[nodiscard]] std::byte* host() { return host_.data() + margin; }
  [[nodiscard]] std::byte* device() const { return start_ + margin; }

  void clear() { std::memset(host_.data(), static_cast<int>(blank), host_.size()); }

  void upload(bool is_input) {
    runtime_.copy_to_device(start_, host_.data(), host_.size());
    if (watched_) watched_->watch(is_input);
  }

  /// Gives what has happened around the buffer.
  std::optional<Symptom> download() {
    // The written program has no watch on a device.
    if (watched_ && watched_->inspect() && runtime_.name() == "host") return Symptom::fence;
    runtime_.copy_to_host(host_.data(), start_, host_.size());
    const bool are_blank = std::count(host_.begin(), host_.begin() + margin, blank) +
                               std::count(host_.end() - margin, host_.end(), blank) ==
                           2 * margin;
    return are_blank || watched_ ? std::nullopt : std::optional{Symptom::margin};
  }

 private:
  Runtime& runtime_;
  std::vector<std::byte> host_;
  Memory memory_;
  std::optional<WatchedBuffer> watched_;
  std::byte* start_ = nullptr;
};

/// One call's buffers, which later turns and rounds use again. Its accessors are a Trial's.
class Turn {
 public:
  Turn(World& world, const ScriptStep& step, const StepData& data)
      : step_(step), data_(data), job_(data.job(world.rank())) {
    Runtime& runtime = detail::Team::of(world).context.services.runtime;
    const u64 size = job_.recipe.format.bytes;
    const u64 inputs = data.input_count();
    const u64 outputs = data.output_count();
    const bool in_place = step.layout.in_place;
    buffers_.emplace_back(runtime, (in_place ? std::max(inputs, outputs) : inputs) * size,
                          step.layout.send_offset * size, step.fence);
    if (!in_place) buffers_.emplace_back(runtime, outputs * size, step.layout.recv_offset * size, step.fence);
    if (in_place && inputs != outputs) (inputs < outputs ? input_at_ : output_at_) = job_.own_start() * size;
  }

  void fill(u64 shift) {
    shift_ = shift;
    const u64 size = job_.recipe.format.bytes;
    const u64 inputs = data_.input_count();
    for (Mirrored& buffer : buffers_) buffer.clear();
    std::byte* const input = buffers_.front().host() + input_at_;
    const u64 first_period = step_.period == 0 ? inputs : std::min(step_.period, inputs);
    for (u64 i = 0; i < first_period; ++i)
      store(job_.recipe.format, input, i, data_.input(job_.rank, i + shift));
    for (u64 done = first_period; done < inputs; done *= 2)
      std::memcpy(input + done * size, input, std::min(done, inputs - done) * size);
    for (Mirrored& buffer : buffers_) buffer.upload(&buffer != &buffers_.back());
  }

  [[nodiscard]] View input() const {
    return {buffers_.front().device() + input_at_, job_.count_of(input_has_blocks(job_.collective)),
            step_.call.dtype, oracle::scalar_of(job_.recipe, job_.rank)};
  }
  [[nodiscard]] View output() const {
    return {buffers_.back().device() + output_at_, job_.count_of(output_has_blocks(job_.collective)),
            step_.call.dtype};
  }
  [[nodiscard]] Blocks sent() const { return oracle::blocks_of(job_, oracle::input); }
  [[nodiscard]] Blocks received() const { return oracle::blocks_of(job_, oracle::output); }

  /// What is wrong, and where in the data.
  std::optional<std::pair<Symptom, u64>> check() {
    std::optional<Symptom> around;
    for (Mirrored& buffer : buffers_) around = std::max(around, buffer.download());
    if (around) return {{*around, shift_}};
    const Format& format = job_.recipe.format;
    const bool in_place = step_.layout.in_place;
    const std::byte* const output = buffers_.back().host() + output_at_;
    const u64 used = job_.count_of(output_has_blocks(job_.collective));
    if (!in_place && !std::all_of(output + used * format.bytes, output + data_.output_count() * format.bytes,
                                  [](std::byte byte) { return byte == blank; }))
      return {{Symptom::unused_output, shift_}};
    for (u64 first = 0; first < used && !job_.has_undefined_output();) {
      const oracle::Origin origin = origin_of(job_, first);
      for (u64 i = 0, end = worth_checking(output + first * format.bytes, origin.run); i < end; ++i) {
        const u64 got = load(format, output, first + i);
        const u64 index = origin.index + i + shift_;
        if (!origin.written && !in_place && got != (oracle::stripes & format.mask()))
          return {{Symptom::unused_output, shift_}};
        if (origin.written && !(reduces(job_.collective) ? data_.result(job_.rank, index).accepts(format, got)
                                                         : got == data_.input(origin.rank, index)))
          return {{Symptom::output, index}};
      }
      first += origin.run;
    }
    const bool is_root = job_.rank == job_.root;
    const bool keeps_input =
        !in_place || job_.has_undefined_output() ||
        (is_root ? only_root_sends(job_.collective) : only_root_receives(job_.collective));
    const std::byte* const input = buffers_.front().host() + input_at_;
    for (u64 i = 0, end = keeps_input ? worth_checking(input, data_.input_count()) : 0; i < end; ++i) {
      if (load(format, input, i) != data_.input(job_.rank, i + shift_))
        return {{Symptom::changed_input, i + shift_}};
    }
    return std::nullopt;
  }

 private:
  /// Of elements that repeat as the data does, only the first period needs a look.
  [[nodiscard]] u64 worth_checking(const std::byte* elements, u64 count) const {
    const u64 period = step_.period;
    const u64 size = job_.recipe.format.bytes;
    const bool repeats = period > 0 && period < count &&
                         std::memcmp(elements, elements + period * size, (count - period) * size) == 0;
    return repeats ? period : count;
  }

  const ScriptStep& step_;
  const StepData& data_;
  oracle::Job job_;
  u64 shift_ = 0;
  std::deque<Mirrored> buffers_;  ///< The input and the output, or in place the larger one.
  u64 input_at_ = 0;
  u64 output_at_ = 0;
};

void start_turns(World& world, const ScriptStep& step, const std::deque<Turn>& turns) {
  const Call& call = step.call;
  if (call.collective == Collective::send_recv) {
    const bool is_early = !step.grouped && world.rank() < early_receivers(call, world.size());
    for (const bool sends : {!is_early, is_early}) {
      for (const Turn& turn : turns) {
        sends ? world.send(turn.input(), (world.rank() + call.root) % world.size())
              : world.recv(turn.output(), (world.rank() + world.size() - call.root) % world.size());
      }
    }
    return;
  }
  for (const Turn& trial : turns) {
#define DTEST_RUN(method, ...) \
  if (call.collective == Collective::method) world.method(__VA_ARGS__);
    DTEST_DETAIL_EACH_TRIAL_CALL(DTEST_RUN)
#undef DTEST_RUN
  }
}

class Replay final : public JobCommand {
 public:
  explicit Replay(CallScript script) : script_(std::move(script)) {
    for (const ScriptStep& step : script_.steps)
      data_.emplace_back(step, static_cast<int>(script_.members.size()));
  }

  std::vector<Test> tests(const Scope& /*scope*/) override {
    return {{.suite = "reproduce", .name = "replay", .body = [this](World& world, const detail::Value*) {
               play(world);
             }}};
  }
  std::shared_ptr<Presenter> presenter(bool color) override { return std::make_shared<Console>(color); }
  void opened(RunLog& log) override { log_ = &log; }

 private:
  void play(World& whole) {
    // This comes first, as the job may not outlive the calls.
    const detail::Team& team = detail::Team::of(whole);
    std::map<std::string, std::string> variables;
    for (const ScriptStep& step : script_.steps)
      variables.merge(team.context.services.backend.variables_for(step.call.collective, team.setup));
    if (log_ != nullptr) log_->set_section(showing_section, to_line(Showing{.variables = variables}));
    const Group all = detail::Team::of(whole).members();
    std::vector<int> places;
    places.reserve(script_.members.size());
    for (const int rank : script_.members)
      places.push_back(static_cast<int>(std::ranges::find(all, rank) - all.begin()));
    if (const auto group = whole.subgroup(places)) {
      for (u64 round = 0; round < script_.rounds; ++round) {
        for (std::size_t first = 0; first < script_.steps.size(); first = section_end(script_, first)) {
          const ScriptStep& step = script_.steps[first];
          for (u64 time = 0; time < (step.section == 0 ? step.times : 1); ++time)
            play_section(*group, first, round, time);
          // A long script would not fit, and is shrunk further before it is written.
          if (script_.steps.size() > most_steps_with_buffers) turns_.clear();
        }
      }
    }
    turns_.clear();
    Showing showing;
    std::set<u64> rounds;
    for (const std::string& text :
         detail::Team::of(whole).exchange({"the end of a replay"}, to_line({first_, wrong_rounds_}))) {
      const auto [own, own_rounds] = parse_json(text).get<std::pair<Showing, std::set<u64>>>();
      if (!own_rounds.empty() &&
          (rounds.empty() || std::tie(own.round, own.step) < std::tie(showing.round, showing.step)))
        showing = own;
      rounds.insert(own_rounds.begin(), own_rounds.end());
    }
    showing.wrong_rounds = rounds.size();
    showing.variables = variables;
    if (log_ != nullptr) log_->set_section(showing_section, to_line(showing));
  }

  /// For a step outside any section, only the call with the number `time`.
  void play_section(World& world, std::size_t first, u64 round, u64 time) {
    const std::size_t end = section_end(script_, first);
    for (std::size_t at = first; at < end; ++at) {
      const ScriptStep& step = script_.steps[at];
      std::deque<Turn>& own = turns_[at];
      while (own.size() < (step.section == 0 ? 1 : step.times)) own.emplace_back(world, step, data_[at]);
      u64 shift = round * step.times + time;
      for (Turn& turn : own) turn.fill(shift++);
    }
    const auto start = [&] {
      for (std::size_t at = first; at < end; ++at) start_turns(world, script_.steps[at], turns_[at]);
    };
    script_.steps[first].grouped ? world.group(start) : world.queue(start);
    for (std::size_t at = first; at < end; ++at) {
      for (Turn& turn : turns_[at]) {
        const auto wrong = turn.check();
        if (wrong && wrong_rounds_.empty()) first_ = {0, round, at, wrong->second, wrong->first};
        if (wrong) wrong_rounds_.insert(round);
      }
    }
  }

  std::map<std::size_t, std::deque<Turn>> turns_;  ///< By step.
  CallScript script_;
  std::vector<StepData> data_;
  RunLog* log_ = nullptr;
  Showing first_;
  std::set<u64> wrong_rounds_;
};

std::shared_ptr<JobCommand> prepare_replay(Options& options) {
  if (options.paths.size() != 1) throw UsageError("replay is for `dtest reproduce` alone");
  try {
    return std::make_shared<Replay>(parse_json(read_file(options.paths.front())).get<CallScript>());
  } catch (const std::exception& error) {
    throw UsageError(options.paths.front() +
                     " is no script of `dtest reproduce`: " + printable(error.what(), 200));
  }
}

}  // namespace
}  // namespace dtest::reproduce

namespace dtest {

Command replay_command() {
  Syntax syntax = test_run_syntax();
  syntax.takes_paths = true;
  return {.name = "replay", .syntax = syntax, .main = rank_main, .prepare = reproduce::prepare_replay};
}

}  // namespace dtest
