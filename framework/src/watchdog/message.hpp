// What watchdogs and the coordinator say to each other.
#pragma once

#include <optional>

#include "blame/rank_state.hpp"

namespace dtest {

struct Message {
  enum class Type : std::uint8_t {
    hello,     ///< To the coordinator, with `token` and the rank as `number`.
    welcome,   ///< The answer, with a `token` of its own.
    beat,      ///< From the coordinator, with the current stage's limit in `seconds`.
    cancel,    ///< Either way: leave the library calls of stage `number`.
    fault,     ///< To the coordinator.
    ask,       ///< For the rank's state; with its stack if `number` is 1.
    state,     ///< The answer.
    strays,    ///< To the coordinator: `state` has failed checks that belong to no case.
    done,      ///< The rank has shut down in good order.
    farewell,  ///< The reports are written; the exit code is `number`.
    abort,     ///< The same after a fault: exit at once.
  };

  Type type = Type::beat;
  std::uint64_t number = 0;
  double seconds = 0;
  std::string token;
  Fault fault;
  RankState state;
  std::size_t asked = 0;  ///< In `ask`: how many ranks will answer.
};

std::string encode(const Message& message);

/// Empty for anything that is not a message.
std::optional<Message> decode_message(std::string_view bytes);

}  // namespace dtest
