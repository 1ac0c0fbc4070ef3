// From bad links to the parts that explain them, and to the pairs that would tell more. Pure.
#pragma once

#include "commands/locate/links.hpp"

namespace dtest::locate {

/// A rank as an index.
inline std::size_t at(int number) { return static_cast<std::size_t>(number); }

/// docs/internals/methods.md gives the rules. It must not outlive a change of its links.
class LinkAnalysis {
 public:
  /// `known` convicts ranks on other evidence.
  LinkAnalysis(const Links& links, std::vector<Fault> known);

  [[nodiscard]] bool is_convicted(int rank) const { return convicted_[at(rank)]; }
  /// Whether no conviction explains what this link does.
  [[nodiscard]] bool is_open(const Link& link) const {
    return !is_convicted(link.ends.first) && !is_convicted(link.ends.second);
  }

  /// Disjoint pairs, each of a new partner and a rank that is neither cleared nor convicted.
  [[nodiscard]] std::vector<Pair> trials() const;
  /// The same for ranks that have had no partner within their host, or none beyond it.
  [[nodiscard]] std::vector<Pair> introductions() const;
  /// The links that must fail again before they are accused.
  [[nodiscard]] std::vector<Pair> unconfirmed(Symptom symptom) const;

  /// They account for every bad link.
  [[nodiscard]] std::vector<Fault> faults() const;

 private:
  /// A rank's links of one kind, for one symptom.
  struct Record {
    int good = 0;
    int bad = 0;        ///< To ranks that are not convicted.
    int tried = 0;      ///< Likewise.
    int witnesses = 0;  ///< Of the bad ones, those to a rank that works with another.
    bool wide = false;  ///< Whether the witnesses are on several hosts.
  };

  [[nodiscard]] Record record_of(int rank, bool across, Symptom symptom) const;
  [[nodiscard]] bool works(int rank, bool across, Symptom symptom) const;
  [[nodiscard]] bool is_guilty(int rank, Symptom symptom) const;
  [[nodiscard]] bool is_cleared(int rank, bool across, Symptom symptom) const;
  [[nodiscard]] bool has_cleared_ends(const Link& link, Symptom symptom) const;
  [[nodiscard]] std::optional<int> next_partner(int rank, bool across, Symptom symptom,
                                                const std::vector<bool>& busy = {}) const;
  template <class Wants>
  void pair_up(Symptom symptom, Wants wants, std::vector<bool>& busy, std::vector<Pair>& pairs) const;
  void add_tangles(const std::vector<Pair>& tangled, Symptom symptom, std::vector<Fault>& faults) const;

  const Links& links_;
  std::vector<Fault> convictions_;
  std::vector<bool> convicted_;
  std::vector<unsigned> works_;  ///< For each rank, a bit for each symptom and kind of link.
};

}  // namespace dtest::locate
