// Undoing what editors, terminals, launchers and NCCL's own logging do to a program's output.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "util/number.hpp"

namespace dtest {

/// As `as_plain_text`, without the NUL bytes that launchers leave in logs.
std::string log_as_text(std::string bytes);

/// Without a terminal's escape sequences and mpirun's tags, which can stand anywhere in a line.
std::string undecorated(std::string_view line);

/// What stands before a message of NCCL's. The message starts with the name of a host, which runs into a
/// row's last word, so it helps to know the `hosts`.
std::string_view before_nccl_message(std::string_view line, const std::set<std::string, std::less<>>& hosts);

/// Whether nccl-tests, its launcher or a remote shell says in this line that the launch failed.
bool reports_failure(std::string_view line);

/// Whether `verdict`, the rest of a footer after its name, is like ": 2 FAILED".
bool says_failed(std::string_view verdict);

/// "nccl 2.28.3" for 22803.
std::string nccl_library_name(std::uint64_t code);

/// "node-a" for "node12-a3".
std::string without_digits(std::string_view name);

std::vector<std::string_view> words_of(std::string_view line);

/// What follows the first `key`; none if there is no such key.
std::optional<std::string_view> text_after(std::string_view line, std::string_view key);

}  // namespace dtest
