#include "commands/doctor/survey.hpp"

#include <algorithm>
#include <future>
#include <numeric>
#include <set>
#include <thread>

#include <fmt/format.h>

#include "watchdog/channel.hpp"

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

/// Dials all `calls` at once, and returns the numbers of the routes that were answered in time.
std::vector<std::size_t> call_all(const Json& calls, double seconds) {
  const std::chrono::milliseconds time_limit{static_cast<int>(1000 * seconds)};
  std::map<std::size_t, std::future<bool>> attempts;
  for (const Json& call : calls) {
    const auto route = call.at("route").get<std::size_t>();
    const Json& door = call.at("door");
    Endpoint endpoint{call.at("addresses").get<std::vector<std::string>>(), door.at(0).get<std::uint16_t>(),
                      door.at(1).get<std::string>(), door.at(2).get<std::string>()};
    attempts[route] = std::async(std::launch::async, [endpoint = std::move(endpoint), route, time_limit] {
      asio::io_context io;
      return dial(io, endpoint, static_cast<int>(route) + 1, time_limit).has_value();
    });
  }
  std::vector<std::size_t> answered;
  for (auto& [route, attempt] : attempts) {
    if (attempt.get()) answered.push_back(route);
  }
  return answered;
}

}  // namespace

/// Answers one call for each route, on a thread of its own. It uses the side channel's greeting, so that only
/// the job's ranks count. Route N calls as rank N + 1, since the listener keeps 0 for itself.
struct Survey::Responder {
  /// Throws if it cannot listen.
  Responder(const std::string& address, int routes)
      : listener(io, {address, {}}, routes + 1, [](int, const std::shared_ptr<Link>&) {}) {}
  ~Responder() { io.stop(); }

  asio::io_context io;
  Listener listener;
  std::jthread thread{[this] { io.run(); }};
};

std::map<int, std::string> Survey::hear(std::string own) {
  on_step_("hearing the ranks", timeout_ + 5);
  std::vector<int> others(static_cast<std::size_t>(size() - 1));
  std::iota(others.begin(), others.end(), 1);
  auto accounts = mailbox_.receive(others, account_tag, timeout_, [&](const std::vector<int>& missing) {
    on_step_("waiting for " + brief_ranks(missing), timeout_ + 5);
  });
  for (const auto& entry : accounts) heard_.push_back(entry.first);
  is_whole_ = heard_ == others;
  accounts[0] = std::move(own);
  return accounts;
}

Survey::JsonByRank Survey::ask(const char* step, const JsonByRank& orders) {
  on_step_(step, 2 * round_seconds(timeout_) + 5);
  const int tag = first_answer_tag + round_++;
  std::vector<int> others;
  for (const auto& [to, order] : orders) {
    if (to == 0) continue;
    mailbox_.send(to, order_tag, to_line({{"tag", tag}, {"order", to_line(order)}}));
    others.push_back(to);
  }
  mailbox_.flush(reach_seconds(timeout_));
  JsonByRank answers;
  if (orders.contains(0)) answers[0] = obey(orders.at(0));
  for (const auto& [from, text] : mailbox_.receive(others, tag, round_seconds(timeout_)))
    answers[from] = parse_json(text);
  is_whole_ &= answers.size() == orders.size();
  return answers;
}

Json Survey::obey(const Json& order) {
  if (order.contains("listen")) {
    try {
      responder_ =
          std::make_shared<Responder>(order.at("listen").get<std::string>(), order.at("calls").get<int>());
    } catch (const std::exception&) {
      return nullptr;
    }
    const Endpoint& endpoint = responder_->listener.endpoint();
    return Json::array({endpoint.port, endpoint.hello_token, endpoint.welcome_token});
  }
  if (order.contains("call")) return call_all(order.at("call"), reach_seconds(timeout_));
  for (const int to : order.value("ping", std::vector<int>{})) mailbox_.send(to, ping_tag, "ping");
  std::vector<int> heard;
  const auto awaited = order.value("await", std::vector<int>{});
  for (const auto& ping : mailbox_.receive(awaited, ping_tag, reach_seconds(timeout_)))
    heard.push_back(ping.first);
  return heard;
}

void Survey::try_routes(std::vector<Route>& routes, const Ranks& ranks) {
  if (routes.empty()) return;
  const auto judge = [](const Json& list, const Json& item) {
    return std::find(list.begin(), list.end(), item) != list.end() ? Result::works : Result::fails;
  };

  JsonByRank listens;
  const bool by_loopback = share_a_network_stack(ranks);
  for (const Members& host : by_host(ranks)) {
    const std::string address =
        by_loopback ? "127.0.0.1" : wildcard_for(outward_addresses(host.front()->interfaces));
    listens[host.front()->rank] = {{"listen", address}, {"calls", routes.size()}};
  }
  auto doors = ask("opening a port on each host", listens);

  JsonByRank calls;
  std::vector<std::size_t> called;
  for (std::size_t index = 0; index < routes.size(); ++index) {
    const Route& route = routes[index];
    if (route.addresses.empty() || !doors.contains(route.from) || !doors.contains(route.to)) continue;
    if (doors[route.to].is_null()) {
      routes[index].result = Result::fails;
      continue;
    }
    calls[route.from]["call"].push_back(
        {{"route", index}, {"addresses", route.addresses}, {"door", doors[route.to]}});
    called.push_back(index);
  }
  const auto answered = ask("trying TCP between the hosts", calls);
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
  JsonByRank pings;
  for (const Route& route : routes) {
    if (!is_pinged(route)) continue;
    pings[route.from]["ping"].push_back(route.to);
    pings[route.to]["await"].push_back(route.from);
  }
  const auto heard = ask("trying MPI between the hosts", pings);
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
    const auto letters = mailbox_.receive({0}, order_tag, time_limit);
    if (letters.empty()) throw Error(fmt::format("no MPI message came from it in {:g} s", time_limit));
    const Json letter = parse_json(letters.at(0));
    if (letter.contains("whole")) {
      mailbox_.flush(reach_seconds(timeout_));
      return letter.at("whole").get<bool>();
    }
    const Json order = parse_json(letter.at("order").get<std::string>());
    mailbox_.send(0, letter.at("tag").get<int>(), to_line(obey(order)));
  }
}

}  // namespace dtest::doctor
