// Tells the files that dtest wrote from a user's own, by their names and first bytes, so that it moves and
// removes no other. A link is never dtest's. Everything here throws UsageError.
#pragma once

#include <filesystem>
#include <string>

#include "report/formats/formats.hpp"

namespace dtest {

inline constexpr const char* journal_name = "journal.jsonl";

inline constexpr const char* lost_root_name = "rank0-lost.json";

/// Throws unless there is nothing at `path`, or a journal or report of dtest's.
void require_replaceable(const std::filesystem::path& path);

/// Throws unless there is nothing at `path`, or a folder that is no link.
void require_plain_folder(const std::filesystem::path& path);

/// Throws unless the folder of one job of several is missing, empty or dtest's.
void require_own_part(const std::filesystem::path& folder);

/// Leaves any file alone that is not dtest's.
void remove_own(const std::filesystem::path& path);

/// The command whose results are in the folder; empty if there are none.
std::string command_in(const std::filesystem::path& folder);

/// Whether the folder's reports say that its run passed.
bool has_passed(const std::filesystem::path& folder);

/// Moves the folder's run to earlier/N, with `trace` if that is in the folder. One that passed goes to
/// earlier/last-pass, in the place of the one before it.
void set_aside(const std::filesystem::path& folder, const std::filesystem::path& trace);

}  // namespace dtest
