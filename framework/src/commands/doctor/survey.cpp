#include "commands/doctor/survey.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "commands/doctor/reach.hpp"
#include "core/json.hpp"

namespace dtest::doctor {
namespace {

using Way = Route::Way;
using Result = Route::Result;

/// An answer's tag tells its round, so that a late one is not taken for the next.
enum Tag : int { account_tag = 1, order_tag, ping_tag, first_answer_tag };

/// A sound network answers in milliseconds. This allows for two lost packets.
constexpr double most_reach_seconds = 4;
/// Hearing the ranks, listening, calling, pinging and reporting.
constexpr int most_rounds = 5;

double reach_seconds(double timeout) { return std::min(timeout, most_reach_seconds); }
double round_seconds(double timeout) { return timeout + 2 * reach_seconds(timeout); }

}  // namespace

std::map<int, std::string> Survey::hear(std::string own) {
  on_step_("hearing the ranks", timeout_ + 5);
  std::vector<int> others(static_cast<std::size_t>(size() - 1));
  std::iota(others.begin(), others.end(), 1);
  Texts accounts = mailbox_.receive(others, account_tag, timeout_, [&](const std::vector<int>& missing) {
    on_step_("waiting for " + brief_ranks(missing), timeout_ + 5);
  });
  for (const auto& entry : accounts) heard_.push_back(entry.first);
  is_whole_ = heard_ == others;
  accounts[0] = std::move(own);
  return accounts;
}

Survey::Texts Survey::ask(const char* step, const Texts& orders) {
  on_step_(step, 2 * round_seconds(timeout_) + 5);
  const int tag = first_answer_tag + round_++;
  std::vector<int> others;
  for (const auto& [to, order] : orders) {
    if (to == 0) continue;
    mailbox_.send(to, order_tag, to_line({{"tag", tag}, {"order", order}}));
    others.push_back(to);
  }
  mailbox_.flush(reach_seconds(timeout_));
  const std::string own = orders.contains(0) ? obey(orders.at(0)) : "";
  Texts answers = mailbox_.receive(others, tag, round_seconds(timeout_));
  is_whole_ &= answers.size() == others.size();
  if (!own.empty()) answers[0] = own;
  return answers;
}

std::string Survey::obey(const std::string& text) {
  const Json order = parse_json(text);
  if (order.contains("listen")) {
    try {
      responder_ = std::make_shared<Responder>(order.at("listen").get<std::string>(),
                                               order.at("calls").get<std::size_t>());
    } catch (const std::exception&) {
      return "null";
    }
    const Endpoint& endpoint = responder_->endpoint();
    return to_line({endpoint.port, endpoint.hello_token, endpoint.welcome_token});
  }
  if (order.contains("call")) {
    std::vector<std::pair<std::size_t, Endpoint>> calls;
    for (const Json& call : order.at("call")) {
      const Json& door = call.at("door");
      calls.emplace_back(
          call.at("route").get<std::size_t>(),
          Endpoint{call.at("addresses").get<std::vector<std::string>>(), door.at(0).get<std::uint16_t>(),
                   door.at(1).get<std::string>(), door.at(2).get<std::string>()});
    }
    return to_line(call_all(calls, reach_seconds(timeout_)));
  }
  for (const int to : order.value("ping", std::vector<int>{})) mailbox_.send(to, ping_tag, "ping");
  std::vector<int> heard;
  const auto awaited = order.value("await", std::vector<int>{});
  for (const auto& ping : mailbox_.receive(awaited, ping_tag, reach_seconds(timeout_)))
    heard.push_back(ping.first);
  return to_line(heard);
}

void Survey::try_routes(std::vector<Route>& routes, const Ranks& ranks) {
  if (routes.empty()) return;
  std::map<int, Json> orders;
  const auto give_orders = [&](const char* step) {
    Texts texts;
    for (const auto& [to, order] : std::exchange(orders, {})) texts[to] = to_line(order);
    std::map<int, Json> answers;
    for (const auto& [from, answer] : ask(step, texts)) answers[from] = parse_json(answer);
    return answers;
  };
  const auto judge = [](const Json& list, const Json& item) {
    return std::find(list.begin(), list.end(), item) != list.end() ? Result::works : Result::fails;
  };

  const bool by_loopback = share_a_network_stack(ranks);
  for (const Members& host : by_host(ranks)) {
    const std::string address =
        by_loopback ? "127.0.0.1" : wildcard_for(outward_addresses(host.front()->interfaces));
    orders[host.front()->rank] = {{"listen", address}, {"calls", routes.size()}};
  }
  auto doors = give_orders("opening a port on each host");

  std::vector<std::size_t> called;
  for (std::size_t index = 0; index < routes.size(); ++index) {
    const Route& route = routes[index];
    if (route.addresses.empty() || !doors.contains(route.from) || !doors.contains(route.to)) continue;
    if (doors[route.to].is_null()) {
      routes[index].result = Result::fails;
      continue;
    }
    orders[route.from]["call"].push_back(
        {{"route", index}, {"addresses", route.addresses}, {"door", doors[route.to]}});
    called.push_back(index);
  }
  const auto answered = give_orders("trying TCP between the hosts");
  std::set<std::pair<int, int>> joined;
  for (const std::size_t index : called) {
    Route& route = routes[index];
    if (answered.contains(route.from)) route.result = judge(answered.at(route.from), index);
    if (route.result == Result::works) joined.emplace(route.from, route.to);
  }

  // MPI may end the job over a peer that it cannot reach, so it is not given those that TCP could not.
  const auto is_pinged = [&](const Route& route) {
    return route.way == Way::mpi && joined.contains({route.from, route.to});
  };
  for (const Route& route : routes) {
    if (!is_pinged(route)) continue;
    orders[route.from]["ping"].push_back(route.to);
    orders[route.to]["await"].push_back(route.from);
  }
  const auto heard = give_orders("trying MPI between the hosts");
  for (Route& route : routes) {
    if (is_pinged(route))
      route.result = heard.contains(route.to) ? judge(heard.at(route.to), route.from) : Result::fails;
    if (route.way == Way::mpi && route.result != Result::works) is_whole_ = false;
  }
}

bool Survey::dismiss() {
  for (const int to : heard_) mailbox_.send(to, order_tag, to_line({{"whole", is_whole_}}));
  mailbox_.flush(reach_seconds(timeout_));
  return is_whole_;
}

bool Survey::serve(std::string account) {
  mailbox_.send(0, account_tag, std::move(account));
  // Most ranks get no order until the last.
  const double time_limit = most_rounds * round_seconds(timeout_);
  while (true) {
    on_step_("waiting for rank 0", time_limit + round_seconds(timeout_) + 5);
    const Texts letters = mailbox_.receive({0}, order_tag, time_limit);
    if (letters.empty()) throw Error(fmt::format("no MPI message came from it in {:g} s", time_limit));
    const Json letter = parse_json(letters.at(0));
    if (letter.contains("whole")) {
      mailbox_.flush(reach_seconds(timeout_));
      return letter.at("whole").get<bool>();
    }
    mailbox_.send(0, letter.at("tag").get<int>(), obey(letter.at("order").get<std::string>()));
  }
}

}  // namespace dtest::doctor
