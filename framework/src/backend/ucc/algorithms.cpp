#include "algorithms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace dtest::ucc_backend {
namespace {

using enum Collective;

struct Entry {
  std::string_view algorithm;
  Collective collective;
  int since = 0;
};

// As `ucc_info -A` lists them, where there is a choice.
constexpr auto entries = std::to_array<Entry>({
    {"knomial", all_gather},
    {"ring", all_gather},
    {"neighbor", all_gather},
    {"bruck", all_gather, 10400},
    {"sparbit", all_gather, 10400},
    {"linear", all_gather, 10500},
    {"batched", all_gather, 10500},
    {"ring", all_gather_v},
    {"knomial", all_gather_v, 10400},
    {"knomial", all_reduce},
    {"sra_knomial", all_reduce},
    {"sliding_window", all_reduce, 10400},
    {"dbt", all_reduce, 10400},
    {"ring", all_reduce, 10800},
    {"pairwise", all_to_all},
    {"bruck", all_to_all},
    {"onesided", all_to_all},
    {"pairwise", all_to_all_v},
    {"hybrid", all_to_all_v},
    {"onesided", all_to_all_v},
    {"knomial", broadcast},
    {"sag_knomial", broadcast},
    {"dbt", broadcast},
    {"knomial", reduce},
    {"dbt", reduce, 10400},
    {"srg", reduce, 10400},
    {"ring", reduce_scatter},
    {"knomial", reduce_scatter, 10400},
    {"hier_rab", all_reduce},
    {"hier_split_rail", all_reduce},
    {"hier_node_split", all_to_all},
    {"hier_node_split", all_to_all_v},
    {"hier_2step", broadcast},
    {"hier_2step", reduce, 10400},
    {"hier_gab", all_gather_v, 10400},
});

std::string ucc_name(Collective collective) {
  if (collective == broadcast) return "bcast";
  std::string spelt{name(collective)};
  if (collective != reduce_scatter) std::erase(spelt, '_');
  return spelt;
}

}  // namespace

std::vector<std::string> algorithm_names(int version) {
  std::set<std::string> names;
  for (const Entry& entry : entries) {
    if (entry.since <= version) names.emplace(entry.algorithm);
  }
  return {names.begin(), names.end()};
}

bool has_algorithm(const std::string& algorithm, Collective collective, int version) {
  return std::ranges::any_of(entries, [&](const Entry& entry) {
    return entry.algorithm == algorithm && entry.collective == collective && entry.since <= version;
  });
}

std::string tuning_for(const std::string& algorithm, int version) {
  std::string tuning;
  for (const Entry& entry : entries) {
    if (entry.algorithm != algorithm || entry.since > version) continue;
    tuning += fmt::format("{}{}:0-inf:inf:@{}", tuning.empty() ? "" : "#", ucc_name(entry.collective),
                          algorithm.substr(is_hierarchical(algorithm) ? 5 : 0));
  }
  return tuning;
}

std::optional<std::string> unmet_need(const std::string& algorithm, const Call& call, bool in_place,
                                      const Blocks& shares, const Shape& shape) {
  const auto ranks = static_cast<std::size_t>(shape.ranks);
  const bool averages = reduces(call.collective) && call.op == Op::avg;
  if (algorithm == "onesided" || algorithm == "sliding_window") return "mapped memory";
  if (algorithm == "neighbor" && ranks % 2 == 1) return "an even number of ranks";
  if (algorithm == "sag_knomial" && call.count < ranks) return "an element for each rank";
  const auto has_gap = [](const Block& a, const Block& b) { return a.offset + a.count != b.offset; };
  if (algorithm == "knomial" && !shares.empty() &&
      (shares.front().offset != 0 || std::ranges::adjacent_find(shares, has_gap) != shares.end()))
    return "blocks that lie side by side";
  if (algorithm == "dbt" && call.collective == all_reduce && in_place) return "two buffers";
  if (algorithm == "ring" && call.collective == all_reduce && call.count % ranks != 0)
    return "a count that the ranks divide";
  if ((algorithm == "ring" || is_hierarchical(algorithm)) && averages) return "another op than avg";
  if (is_hierarchical(algorithm) && shape.most_on_a_host == shape.ranks) return "several hosts";
  if (algorithm == "hier_split_rail" &&
      (shape.fewest_on_a_host < shape.most_on_a_host || shape.most_on_a_host == 1))
    return "the same number of ranks on each host, and more than one";
  return std::nullopt;
}

}  // namespace dtest::ucc_backend
