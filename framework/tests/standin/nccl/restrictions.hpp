#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace standin {

/// The collectives that have algorithms, in the order of Kind.
constexpr std::array<std::string_view, 5> function_names{"Broadcast", "Reduce", "AllGather", "ReduceScatter",
                                                         "AllReduce"};

/// NCCL_ALGO or NCCL_PROTO as it was when a communicator was created.
struct Restriction {
  std::optional<std::string> text;
  std::array<unsigned, function_names.size()> allowed{};  ///< By function, a bit for each name.
  std::array<bool, function_names.size()> applies{};      ///< Whether the text has a list for the function.
  std::string problem;                                    ///< Why NCCL refuses the text, if it does.
};

struct Restrictions {
  /// Reads both variables.
  Restrictions();

  Restriction algorithms;
  Restriction protocols;
};

}  // namespace standin
