#include "job/start_up_step.hpp"

#include "blame/statements.hpp"
#include "report/console.hpp"
#include "util/errors.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

bool is_of_setup(const std::exception& error) {
  return dynamic_cast<const UsageError*>(&error) == nullptr ||
         dynamic_cast<const SetupError*>(&error) != nullptr;
}

Json decide_on(const std::vector<std::string>& texts,
               const std::function<Json(const std::vector<Json>&)>& decide) {
  std::vector<Json> contributions;
  Statements errors;
  bool of_setup = false;
  bool of_library = false;
  for (const std::string& text : texts) {
    Json said = parse_json(text);
    if (said.contains("error"))
      errors.add(static_cast<int>(contributions.size()), said["error"].get<std::string>());
    of_setup |= said.value("of_setup", false);
    of_library |= said.contains("of_library");
    contributions.push_back(std::move(said["value"]));
  }
  if (errors.all().empty()) return decide(contributions);
  const auto& first = errors.all().front();
  const std::string text = first.ranks.size() == texts.size() ? first.text : errors.render({});
  if (!of_setup) throw UsageError(text);
  throw SetupError(of_library ? text + "\n" + see_doctor : text);
}

}  // namespace

Json gather_and_decide(const Peers& peers, Recorder& recorder, const char* purpose,
                       const std::function<Json()>& contribute,
                       const std::function<Json(const std::vector<Json>&)>& decide) {
  recorder.record({purpose});
  Json said;
  try {
    const ActivityScope activity{recorder, Activity::library};
    said["value"] = contribute();
  } catch (const std::exception& error) {
    said["error"] = printable(error.what());
    if (dynamic_cast<const LibraryError*>(&error) != nullptr ||
        dynamic_cast<const DeviceLost*>(&error) != nullptr)
      said["of_library"] = true;
    said["of_setup"] = is_of_setup(error);
  }

  const ActivityScope activity{recorder, Activity::gate};
  const std::vector<std::string> texts = peers.collect(peers.everyone(), to_line(said));
  std::string decision;
  Refused refusal;
  if (peers.rank() == 0) {
    try {
      decision = to_line(decide_on(texts, decide));
    } catch (const std::exception& error) {
      print_problem(error.what());
      if (is_of_setup(error)) refusal.setup_fault = error.what();
    }
  }
  decision = peers.broadcast(decision);
  if (decision.empty()) throw std::move(refusal);
  return parse_json(decision);
}

void require_same(const std::vector<Json>& contributions, const char* field, const std::string& complaint,
                  bool of_setup) {
  Statements sides;
  int rank = 0;
  for (const Json& contribution : contributions) sides.add(rank++, contribution.at(field).get<std::string>());
  if (sides.all().size() <= 1) return;
  const std::string text = complaint + "\n" + sides.render({});
  throw SetupError(of_setup ? text + "\n" + see_doctor : text);
}

}  // namespace dtest
