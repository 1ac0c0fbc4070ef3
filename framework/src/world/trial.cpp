#include <dtest/trial.hpp>

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "core/calls.hpp"
#include "oracle/diagnosis/explain.hpp"
#include "oracle/oracle.hpp"
#include "platform/watched_buffer.hpp"
#include "util/errors.hpp"
#include "util/hash.hpp"
#include "world/cliques/seat.hpp"
#include "world/registration/registration.hpp"
#include "world/team.hpp"

namespace dtest {
namespace {

constexpr u64 most_diagnosed = 32;

/// With its root checked, or its shift within the ring.
Call checked(Call call, int ranks, Place place) {
  const auto refuse = [&](const char* why) {
    throw Error(fmt::format("a Trial of {} at {}: {}", describe(call), describe(place), why));
  };
  if (traits_of(call.collective).suite.empty() || call.collective == Collective::barrier)
    refuse("use SendRecv, or no Trial");
  if (has_root(call.collective) && (call.root < 0 || call.root >= ranks)) refuse("there is no such root");
  if (is_scan(call.collective) && call.op > Op::max) refuse("a scan has only sum, prod, min and max");
  if (call.count > (u64{1} << 62) / static_cast<u64>(ranks)) refuse("the elements are too many");
  call.root =
      has_root(call.collective) || is_pairwise(call.collective) ? (call.root % ranks + ranks) % ranks : 0;
  if (!reduces(call.collective)) call.op = Op::sum;
  return call;
}

MemoryKind kind_of(Allocator allocator, MemoryKind of_case) {
  if (allocator == Allocator::platform) return of_case;
  if (allocator == Allocator::window) return MemoryKind::window;
  return allocator == Allocator::registered ? MemoryKind::registered : MemoryKind::plain;
}

}  // namespace

struct Trial::State {
  World& world;
  detail::Team& team;
  detail::CaseContext& context;
  Call call;
  Place place;
  Allocator allocator;
  MemoryKind kind;
  std::optional<detail::Seat> seat;  ///< Set in a Clique.
  Runtime& runtime;
  ScriptStep step;
  oracle::Job job;
  Memory input;
  Memory output;
  std::array<std::unique_ptr<WatchedBuffer>, 2>
      watched;  ///< By oracle::Region. In place, only the input is set.
  u64 in_log = 0;
  u64 number = 0;  ///< Within the team.
  u64 in_history = 0;
  bool verified = false;

  void prepare(Pattern pattern, Layout layout, u64 key, const Semantics& semantics) {
    const int ranks = seat ? seat->size : world.size();
    job = {.recipe = reduces(call.collective)
                         ? oracle::make_recipe(call.dtype, call.op, pattern, ranks, key, semantics)
                         : oracle::make_move_recipe(call.dtype, pattern, ranks, key),
           .rank = static_cast<u32>(seat ? seat->rank : world.rank()),
           .count = call.count,
           .collective = call.collective,
           .root = static_cast<u32>(call.root)};
    step = {.call = call, .layout = layout, .pattern = pattern, .semantics = job.recipe.semantics};
    if (allocator == Allocator::watched) step.fence = number % 2 == 1 ? Fence::behind : Fence::before;
    const ActivityScope activity{context.services.recorder, Activity::device};
    place_buffers(layout);
    if (kind == MemoryKind::window && !seat) {
      const Operation operation{call, {job.input.data, 0, call.dtype}, {job.output.data, 0, call.dtype}};
      context.services.paths.expect_of_trial(team, call, team.communicator().intent(operation));
    }
    fill();
  }

  [[nodiscard]] Memory allocate(std::size_t count) const {
    const std::size_t size = size_of(call.dtype);
    if (seat) return runtime.pool().allocate(count * size);
    if (kind != MemoryKind::plain)
      return allocate_registered(world, count * size, kind, call.collective, place);
    return allocator == Allocator::library ? allocate_for_library(team, count * size)
                                           : world.allocate_elements(count, size, false);
  }

  void place_buffers(Layout layout) {
    const std::size_t size = size_of(call.dtype);
    const auto place_in = [&](Memory& memory, std::size_t count, std::size_t offset) {
      if (step.fence != Fence::none) {
        auto& buffer = watched.at(&memory == &input ? oracle::input : oracle::output);
        buffer = std::make_unique<WatchedBuffer>(context.services.runtime, count * size,
                                                 step.fence == Fence::behind);
        return buffer->data();
      }
      const std::size_t guard = oracle::guard_bytes / size;
      memory = allocate(count + offset + 2 * guard);
      return static_cast<std::byte*>(memory.data()) + (guard + offset) * size;
    };
    // Registered buffers have one size on all ranks.
    const auto elements = [&](bool has_blocks) {
      return has_blocks || kind == MemoryKind::plain ? job.count_of(has_blocks) : call.count;
    };
    if (!layout.in_place) {
      job.input.data = place_in(input, elements(input_has_blocks(call.collective)), layout.send_offset);
      job.output.data = place_in(output, elements(output_has_blocks(call.collective)), layout.recv_offset);
      return;
    }
    const bool has_blocks = input_has_blocks(call.collective) || output_has_blocks(call.collective);
    if (call.collective == Collective::all_to_all) {
      job.input.data = job.output.data = place_in(input, elements(true), layout.send_offset);
      return;
    }
    job.nested = has_blocks && (!has_root(call.collective) || job.rank == job.root);
    // Registered buffers have one size on all ranks, and the root finds a rank's block where that rank would
    // have it as the root.
    const bool keeps_place = has_blocks && !job.nested && kind != MemoryKind::plain;
    job.input.data = job.output.data =
        place_in(input, elements(job.nested || keeps_place), layout.send_offset);
    if (keeps_place) job.input.data = job.output.data += own_block();
    if (job.nested) (input_has_blocks(call.collective) ? job.output : job.input).data += own_block();
  }

  [[nodiscard]] std::size_t own_block() const { return job.own_start() * size_of(call.dtype); }

  void fill() {
    in_history = context.services.history.add(job);
    const ActivityScope activity{context.services.recorder, Activity::device};
    context.keeps_to_own_stream ? runtime.queue_fill(job) : runtime.fill(job);
    for (const u32 region : {oracle::output, oracle::input}) {
      if (watched.at(region)) watched.at(region)->watch(region == oracle::input && !job.in_place());
    }
    step.keys = {job.recipe.key0, job.recipe.key1, job.recipe.key2};
    if (auto& log = context.services.trial_log) {
      in_log = log->add(step, job.input.data, job.output.data);
      log->announce(script_without_steps({team.members().begin(), team.members().end()}));
    }
  }

  [[nodiscard]] CallScript script_without_steps(std::vector<int> members) const {
    return {.members = std::move(members),
            .mode = team.setup.mode,
            .algorithm = team.setup.algorithm,
            .protocol = team.setup.protocol,
            .obstacle = seat                        ? "several GPUs in one process"
                        : kind == MemoryKind::plain ? ""
                                                    : "registered memory or windows"};
  }

  /// Ends the watch on the buffers, and gives what it has found.
  [[nodiscard]] std::vector<Finding> trespasses() const {
    std::vector<Finding> findings;
    for (const u32 region : {oracle::output, oracle::input}) {
      const auto trespass = watched.at(region) ? watched.at(region)->inspect() : std::nullopt;
      if (!trespass) continue;
      const bool of_input = region == oracle::input && has_guard(job, oracle::before_input);
      findings.push_back(
          oracle::explain_access(trespass->writes, trespass->offset, watched.at(region)->bytes(), of_input));
    }
    return findings;
  }

  void complain_unless_verified() const {
    if (verified || context.checks_waived || context.is_unwinding()) return;
    context.add(
        finding_at(place, Kind::assertion, "the Trial at " + describe(place) + " was never verified"));
  }

  /// In place, all ranks but the root have one buffer only. With blocks, they pass nothing for the other. But
  /// NCCL's copy engines take its place in a window for that of the root's.
  [[nodiscard]] View view_of(const oracle::Span& span, u64 count, bool has_blocks) const {
    if (has_shares(call.collective)) return {span.data, count, call.dtype};
    if (count == 0 && call.count > 0 && has_blocks)
      return {kind == MemoryKind::window ? span.data - (step.layout.in_place ? own_block() : 0) : nullptr, 0,
              call.dtype};
    return {span.data, has_blocks ? count : call.count, call.dtype};
  }

  void report(const oracle::Summary& summary, std::vector<Finding> findings) const {
    std::vector<int> members{team.members().begin(), team.members().end()};
    if (seat) {
      members.resize(static_cast<std::size_t>(seat->size));
      std::iota(members.begin(), members.end(), 0);
    }
    const oracle::Scene scene{
        job, summary,
        [&](void* to, const void* from, std::size_t bytes) { runtime.copy_to_host(to, from, bytes); },
        context.services.history.around(in_history), members};
    Circumstances circumstances = team.circumstances(call);
    circumstances.in_place = step.layout.in_place;
    circumstances.ranks = static_cast<int>(members.size());
    if (is_scan(call.collective))
      circumstances.ranks = static_cast<int>(job.rank) + (call.collective == Collective::scan ? 1 : 0);
    const std::string known = summary.regions[oracle::output].wrong == 0
                                  ? ""
                                  : context.services.defects.of_wrong_output(circumstances, scene);
    if (auto& log = context.services.trial_log)
      known.empty() || context.services.strict ? log->fail(in_log, script_without_steps(members))
                                               : log->forget(in_log);
    if (context.count)
      return known.empty() ? context.count_wrong(combine(number, oracle::symptom_of(scene))) : void();
    for (const oracle::Tally& tally : summary.regions) context.wrong_elements += tally.wrong;
    // A diagnosis takes milliseconds, and a case keeps only its first few findings.
    if (known.empty() && ++context.wrong_trials > most_diagnosed) return;
    for (u32 region = 0; region < oracle::region_count; ++region) {
      if (summary.regions[region].wrong == 0) continue;
      Finding finding = oracle::explain(scene, static_cast<oracle::Region>(region));
      if (region == oracle::output) {
        finding.known = known;
        finding.clue.team = team.key();
        finding.clue.trial = number;
      }
      std::erase_if(findings, [&](const Finding& vaguer) { return vaguer.site == finding.site; });
      findings.push_back(std::move(finding));
    }
    for (Finding& finding : findings) {
      finding.text = fmt::format("{}{}: {}", describe(call),
                                 number > 1 ? fmt::format(", trial {}", number) : "", finding.text);
      finding.call = PathLog::key_of(team, call);
      if (seat) {
        // A rank of the job stands for one GPU, so none can be blamed for these.
        finding.text = fmt::format("on GPU {}, rank {} of a clique of {}: {}", seat->device, seat->rank,
                                   seat->size, finding.text);
        finding.witness = true;
        finding.clue = {};
      }
      context.add(std::move(finding));
    }
  }
};

Trial::Trial(World& world, const Call& call, Pattern pattern, Layout layout, Place place)
    : Trial(world, call, Allocator::platform, pattern, layout, place) {}

Trial::Trial(World& world, const Call& call, Allocator allocator, Pattern pattern, Layout layout, Place place)
    : state_(std::make_unique<State>(State{world, *world.team_, world.team_->context,
                                           checked(call, world.size(), place), place, allocator,
                                           kind_of(allocator, world.team_->context.memory), std::nullopt,
                                           world.team_->context.services.runtime})) {
  detail::Team& team = state_->team;
  detail::CaseContext& context = state_->context;
  static_cast<void>(context.proceed());
  context.dispatcher.require_outside("making a Trial");
  // A user's collective may do what the library cannot.
  const bool is_librarys = context.test.subject == nullptr;
  if (is_librarys) team.skip_if_unsupported(state_->call, layout.in_place, false);
  const bool transposes = is_librarys && call.collective == Collective::all_to_all &&
                          !context.services.backend.why_without(Extension::in_place_all_to_all);
  if (layout.in_place && !has_in_place_form(call.collective) && !transposes)
    context.skip_unsupported(fmt::format("{} has no in-place form", name(call.collective)));
  if (is_scan(call.collective) && pattern != Pattern::exact)
    context.skip_unsupported("a Trial of a scan has only the exact pattern");
  if (const auto reason = oracle::why_untestable(call.dtype, state_->call.op, world.size(), pattern)) {
    context.give_up(*reason, team.is_whole());
    throw Cancelled{};
  }

  state_->number = team.next_trial();
  state_->prepare(pattern, layout, combine(team.key(), state_->number),
                  reduces(call.collective) ? team.semantics(call) : Semantics{});
}

Trial::Trial(World& world, const detail::Seat& seat, const Call& call, Pattern pattern, Layout layout,
             Place place)
    : state_(std::make_unique<State>(State{world, *world.team_, world.team_->context,
                                           checked(call, seat.size, place), place, Allocator::platform,
                                           MemoryKind::plain, seat, seat.runtime})) {
  state_->prepare(pattern, layout, seat.key, state_->context.services.backend.semantics(call, seat.size));
}

Trial::~Trial() {
  state_->complain_unless_verified();
  for (const auto& buffer : state_->watched) {
    if (buffer && state_->context.is_over()) buffer->abandon();
  }
}

const Call& Trial::call() const { return state_->call; }
Layout Trial::layout() const { return state_->step.layout; }

View Trial::input() const {
  const oracle::Job& job = state_->job;
  return state_->view_of(job.input, job.input_count(), input_has_blocks(job.collective))
      .scaled_by(oracle::scalar_of(job.recipe, job.rank));
}

View Trial::output() const {
  const oracle::Job& job = state_->job;
  return state_->view_of(job.output, job.output_count(), output_has_blocks(job.collective));
}

Blocks Trial::sent() const { return blocks_of(state_->job, oracle::input); }
Blocks Trial::received() const { return blocks_of(state_->job, oracle::output); }

void Trial::run(Place place) const {
  if (state_->seat) throw Error("the trials of a Clique run together, through Clique::run");
  World& world = state_->world;
  const Trial& trial = *this;
  const Call& call = state_->call;
  switch (call.collective) {
#define DTEST_RUN(method, ...) \
  case Collective::method: return world.method(__VA_ARGS__, place);
    DTEST_DETAIL_EACH_TRIAL_CALL(DTEST_RUN)
#undef DTEST_RUN
    case Collective::send:
    case Collective::recv:
    case Collective::put:
    case Collective::signal:
    case Collective::wait_signals:
    case Collective::barrier: break;  // The constructor refuses these.
  }
}

bool Trial::verify() {
  detail::CaseContext& context = state_->context;
  state_->verified = true;
  if (!context.proceed()) return false;
  context.dispatcher.require_outside("verifying a Trial");

  const ActivityScope activity{context.services.recorder, Activity::device};
  const oracle::Job& job = state_->job;
  std::vector<Finding> trespasses = state_->trespasses();
  const oracle::Summary summary = state_->runtime.verify(job);
  if (job.recipe.bounded() && job.recipe.semantics.same_on_all_ranks &&
      job.collective == Collective::all_reduce && !state_->seat) {
    if (state_->team.is_whole()) context.services.recorder.add_digest(summary.digest);
    if (context.count && &state_->world == &current_world())
      context.count->digest = combine(context.count->digest, summary.digest);
  }
  const bool right =
      trespasses.empty() &&
      std::ranges::all_of(summary.regions, [](const oracle::Tally& tally) { return tally.wrong == 0; });
  if (!right) state_->report(summary, std::move(trespasses));
  if (auto& log = context.services.trial_log) log->verified();
  return right;
}

void Trial::renew() {
  if (!state_->context.proceed()) return;
  state_->context.dispatcher.require_outside("renewing a Trial");
  state_->complain_unless_verified();
  static_cast<void>(state_->trespasses());
  state_->verified = false;
  if (!state_->seat) state_->number = state_->team.next_trial();
  state_->job.recipe = with_new_data(state_->job.recipe);
  state_->fill();
}

}  // namespace dtest
