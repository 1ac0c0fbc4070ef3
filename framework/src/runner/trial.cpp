#include <dtest/trial.hpp>

#include <algorithm>

#include <fmt/format.h>

#include "oracle/oracle.hpp"
#include "runner/case_context.hpp"

namespace dtest {

struct Trial::State {
  detail::CaseContext& context;
  AllReduce call;
  Place place;
  oracle::Job job;
  Memory input;
  Memory output;
  u64 number = 0;
  bool verified = false;
};

Trial::Trial(World& world, const AllReduce& call, Pattern pattern, Layout layout, Place place)
    : state_(std::make_unique<State>(State{world.context_, call, place})) {
  detail::CaseContext& context = state_->context;
  static_cast<void>(context.proceed());
  context.skip_if_unsupported(call);
  if (const auto reason = oracle::why_untestable(call.dtype, call.op, world.size())) context.skip(*reason);

  const auto [number, key] = context.next_trial();
  state_->number = number;
  oracle::Job& job = state_->job;
  job.recipe = oracle::make_recipe(call.dtype, call.op, pattern, world.size(), key,
                                   context.services.backend.semantics(call, world.size()));
  job.rank = static_cast<u32>(world.rank());
  job.count = call.count;

  const Doing doing{context.services.recorder, Activity::device};
  const std::size_t size = size_of(call.dtype);
  const auto place_in = [&](Memory& memory, std::size_t offset) {
    const std::size_t guard = oracle::guard_bytes / size;
    memory = world.allocate_elements(std::max(call.count, call.count + offset + 2 * guard), size);
    return static_cast<std::byte*>(memory.data()) + (guard + offset) * size;
  };
  job.input.data = place_in(state_->input, layout.send_offset);
  job.output.data = layout.in_place ? job.input.data : place_in(state_->output, layout.recv_offset);
  context.services.runtime.fill(job);
}

Trial::~Trial() {
  if (state_->verified || state_->context.is_unwinding()) return;
  const std::string where = describe(state_->place);
  state_->context.add({Kind::assertion, where, "the Trial at " + where + " was never verified"});
}

View Trial::input() const {
  const oracle::Job& job = state_->job;
  return {job.input.data, job.count, state_->call.dtype, oracle::scalar_of(job.recipe, job.rank)};
}

View Trial::output() const { return {state_->job.output.data, state_->job.count, state_->call.dtype}; }

bool Trial::verify() {
  detail::CaseContext& context = state_->context;
  state_->verified = true;
  if (!context.proceed()) return false;

  const Doing doing{context.services.recorder, Activity::device};
  Runtime& runtime = context.services.runtime;
  const oracle::Job& job = state_->job;
  const oracle::Summary summary = runtime.verify(job);
  if (job.recipe.bounded()) context.services.recorder.add_digest(summary.digest);

  bool right = true;
  for (u32 index = 0; index < oracle::region_count; ++index) {
    if (summary.regions[index].wrong == 0) continue;
    right = false;
    const auto download = [&](void* to, const void* from, std::size_t bytes) {
      runtime.copy_to_host(to, from, bytes);
    };
    Finding finding = oracle::explain(job, summary, static_cast<oracle::Region>(index), download);
    if (index == oracle::output)
      finding.known = known_wrong_output(context.circumstances(state_->call), job, summary, download);
    if (state_->number > 1) finding.text = fmt::format("in trial {}, {}", state_->number, finding.text);
    context.add(std::move(finding));
  }
  return right;
}

}  // namespace dtest
