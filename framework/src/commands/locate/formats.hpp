// The JSON of a search: between ranks, in the journal, and in results.json.
#pragma once

#include <string>

#include "commands/locate/verdict.hpp"

namespace dtest::locate {

std::string encode_round(const Round& round);
Round decode_round(std::string_view text);

std::string encode_reports(std::size_t round, const std::vector<Report>& reports);
/// Nothing if they are of another round.
std::vector<Report> decode_reports(std::size_t round, std::string_view text);

/// The section "locate_readings".
std::string encode_readings(const Search& search);
/// Records them in a new `search`. Throws UsageError if they are damaged, or in a newer format.
void replay_readings(std::string_view text, Search& search);

/// The section "locate".
std::string encode_verdict(const Verdict& verdict, const Links& links, std::size_t timed_bytes);

}  // namespace dtest::locate
