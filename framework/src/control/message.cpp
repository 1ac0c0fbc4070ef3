#include "control/message.hpp"

#include "core/json.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Frame, module, offset)
DTEST_JSON_FIELDS(RankState, rank, serial, activity, ending, reason, unsupported, signature, calls, subcases,
                  findings, notes, failed_assertions, digests, digest, balance, quiet_seconds, device_behind,
                  stack, waits_in, output)
DTEST_JSON_FIELDS(Fault, cause, text, stack)

std::string encode(const RankState& state) { return to_line(state); }

RankState decode_rank_state(std::string_view text) { return parse_json(text).get<RankState>(); }

std::string encode(const Message& message) {
  Json json{{"type", message.type},
            {"number", message.number},
            {"seconds", message.seconds},
            {"token", message.token}};
  if (message.type == Message::Type::fault) json["fault"] = message.fault;
  if (message.type == Message::Type::state) json["state"] = message.state;
  return to_line(json);
}

std::optional<Message> decode_message(std::string_view bytes) {
  try {
    const Json json = parse_json(bytes);
    Message message{json.at("type").get<Message::Type>(), json.at("number").get<std::uint64_t>(),
                    json.at("seconds").get<double>(),     json.at("token").get<std::string>(),
                    json.value("fault", Fault{}),         json.value("state", RankState{})};
    const bool in_range = message.type <= Message::Type::abort && message.fault.cause < Fault::Cause::lost &&
                          message.state.activity <= Activity::device &&
                          message.state.ending <= Ending::released;
    if (in_range) return message;
  } catch (const std::exception&) {
    // ignored: whoever sent it is dropped
  }
  return std::nullopt;
}

}  // namespace dtest
