#include "nccl/tuning.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "nccl/operation.hpp"
#include "nccl/result.hpp"

namespace standin {
namespace {

using Names = std::span<const std::string_view>;

// In the order of Kind.
constexpr std::array<std::string_view, 5> functions{"Broadcast", "Reduce", "AllGather", "ReduceScatter",
                                                    "AllReduce"};
constexpr std::array<std::string_view, 7> algorithms{
    "Ring", "Tree", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"};
constexpr std::array<std::string_view, 3> protocols{"LL", "LL128", "Simple"};
constexpr std::array<std::string_view, 12> type_names{"Int8",    "Uint8",    "Int32",      "Uint32",
                                                      "Int64",   "Uint64",   "Float16",    "Float32",
                                                      "Float64", "Bfloat16", "Float8e4m3", "Float8e5m2"};

constexpr unsigned ring = 1;
constexpr unsigned tree = 2;

/// For each function, one bit for each name that is allowed.
using Choices = std::array<unsigned, functions.size()>;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// The bit of `name`, or 0 with the problem noted.
unsigned bit_of(std::string_view name, Names names, std::string_view text, std::string& problem) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (equal_ignoring_case(name, names[i])) return 1U << i;
  }
  problem = fmt::format(R"(Unrecognized token "{}" when parsing "{}")", name, text);
  return 0;
}

/// Reads `LIST[;FUNCTION:LIST]...`, where a list is `[^]NAME[,NAME]...`.
Choices parse(std::string_view text, Names names, std::string& problem) {
  const unsigned all = (1U << names.size()) - 1;
  Choices choices;
  choices.fill(all);
  bool is_first = true;
  for (std::string_view list : split(text, ';')) {
    const bool may_be_plain = std::exchange(is_first, false);
    if (list.empty()) continue;
    unsigned targets = ~0U;
    if (const std::size_t colon = list.find(':'); colon != std::string_view::npos) {
      targets = bit_of(list.substr(0, colon), functions, text, problem);
      list.remove_prefix(colon + 1);
    } else if (!may_be_plain) {
      problem = fmt::format(R"(only the first entry of "{}" may lack a function)", text);
    }
    const bool negated = list.starts_with('^');
    unsigned named = 0;
    for (const auto name : split(list.substr(negated ? 1 : 0), ','))
      named |= name.empty() ? 0 : bit_of(name, names, text, problem);
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if ((targets >> i & 1) != 0) choices[i] = negated ? all & ~named : named;
    }
  }
  return choices;
}

}  // namespace

Tuning::Tuning() : algorithm(variable("NCCL_ALGO")), protocol(variable("NCCL_PROTO")) {
  algorithms_ = parse(algorithm, algorithms, problem_);
  protocols_ = parse(protocol, protocols, problem_);
  for (std::size_t i = 0; i < algorithms_.size(); ++i)
    algorithms_[i] &= static_cast<Kind>(i) == Kind::all_reduce ? ring | tree : ring;
}

std::pair<const char*, const char*> Tuning::choose(Kind kind, std::size_t bytes) const {
  constexpr std::array names{"LL", "LL128", "SIMPLE"};
  const auto function = static_cast<std::size_t>(kind);
  const unsigned allowed = algorithms_.at(function);
  const bool takes_tree = allowed == tree || ((allowed & tree) != 0 && bytes <= 4096);
  std::size_t chosen = bytes <= 4096 ? 0 : bytes <= 65536 ? 1 : 2;
  while ((protocols_.at(function) >> chosen & 1) == 0) chosen = (chosen + 1) % names.size();
  return {takes_tree ? "TREE" : "RING", names.at(chosen)};
}

ncclResult_t Tuning::validate() const {
  return problem_.empty() ? ncclSuccess : fail(ncclInvalidUsage, "{}", problem_);
}

ncclResult_t Tuning::check(Kind kind, ncclDataType_t type) const {
  const auto function = static_cast<std::size_t>(kind);
  if (function >= algorithms_.size() || (algorithms_[function] != 0 && protocols_[function] != 0))
    return ncclSuccess;
  // NCCL looks at the environment again here, and blames itself if it finds neither variable.
  std::string causes;
  for (const char* name : {"NCCL_ALGO", "NCCL_PROTO"}) {
    if (const char* value = std::getenv(name)) causes += fmt::format(" {} was set to {}.", name, value);
  }
  return fail(causes.empty() ? ncclInternalError : ncclInvalidUsage,
              "Error : no algorithm/protocol available for function {} with datatype nccl{}.{}",
              functions[function], type_names.at(shape_of(kind).reduces ? type : ncclInt8), causes);
}

}  // namespace standin
