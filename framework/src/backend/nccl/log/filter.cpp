#include "backend/nccl/log/filter.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/nccl/log/reader.hpp"
#include "util/text.hpp"

namespace dtest {
namespace {

/// From this version on there are the level ATTN and the variable NCCL_DEBUG_LEVELS.
constexpr int has_attention = 23200;

/// "INFO" for "host:12:34 [0] NCCL INFO ...". Empty for a further line of a message.
std::string_view level_of(std::string_view line) {
  constexpr std::string_view mark = "NCCL ";
  const std::size_t at = line.find(mark);
  if (at == std::string_view::npos) return {};
  const std::string_view rest = line.substr(at + mark.size());
  const std::string_view word = rest.substr(0, rest.find(' '));
  constexpr auto levels = std::to_array<std::string_view>({"WARN", "ATTN", "INFO", "TRACE", "CALL"});
  return std::ranges::count(levels, word) > 0 ? word : std::string_view{};
}

bool lists(std::string_view list, std::string_view item) {
  return std::ranges::count(split(list, ','), item, lower_case) > 0;
}

}  // namespace

std::optional<std::string_view> info_message(std::string_view line) {
  const std::string_view level = level_of(line);
  if (level != "INFO") return std::nullopt;
  const auto end = static_cast<std::size_t>(level.end() - line.begin());
  return line.substr(std::min(end + 1, line.size()));
}

NcclLogFilter::NcclLogFilter(const std::map<std::string, std::string>& settings, int version)
    : nccl_version_(version) {
  const auto value_of = [&](const char* name, const char* usual = "") {
    const auto found = settings.find(name);
    return found == settings.end() ? std::string{usual} : found->second;
  };
  const std::string level = lower_case(value_of("NCCL_DEBUG"));
  const std::string added = version >= has_attention ? value_of("NCCL_DEBUG_LEVELS") : "";
  if (level == "abort" || level == "trace") level_ = value_of("NCCL_DEBUG");
  // Each level includes those before it, and an added one stands alone.
  const bool info = level == "info" || level_ != "INFO";
  const bool attention = info || (level == "attn" && version >= has_attention);
  const bool warn = attention || level == "warn";
  info_ = info || lists(added, "info");
  attention_ = attention || lists(added, "attn");
  warn_ = warn || lists(added, "warn");
  version_ = warn || level == "version" || lists(added, "version");
  info_after_warning_ = std::strtol(value_of("NCCL_WARN_ENABLE_DEBUG_INFO").c_str(), nullptr, 0) != 0;
  if (may_want_info()) subsystems_ = value_of("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV");
  if (warn_ || attention_ || info_) file_ = value_of("NCCL_DEBUG_FILE");
}

bool NcclLogFilter::has(std::string_view subsystem) const {
  const bool inverted = subsystems_.starts_with('^');
  const std::string_view list = std::string_view{subsystems_}.substr(inverted ? 1 : 0);
  return (lists(list, subsystem) || lists(list, "all")) != inverted;
}

std::string NcclLogFilter::subsystems(bool add_init, bool add_tuning) const {
  const bool inverted = subsystems_.starts_with('^') && !lists(subsystems_.substr(1), "all");
  std::vector<std::string_view> list;
  if (inverted || !subsystems_.starts_with('^'))
    list = split(std::string_view{subsystems_}.substr(inverted ? 1 : 0), ',');
  std::erase(list, "");
  for (const auto& [add, name] : {std::pair{add_init, "INIT"}, {add_tuning, "TUNING"}}) {
    const auto is_it = [subsystem = lower_case(name)](auto item) { return lower_case(item) == subsystem; };
    if (add) std::erase_if(list, is_it);
    if (add && !inverted) list.emplace_back(name);
  }
  return inverted && list.empty() ? "ALL" : fmt::format("{}{}", inverted ? "^" : "", fmt::join(list, ","));
}

std::string NcclLogFilter::file(std::string_view host, int pid) const {
  std::string path;
  for (std::size_t at = 0; at < file_.size(); ++at) {
    const char next = file_[at] == '%' && at + 1 < file_.size() ? file_[++at] : '\0';
    path += next == '\0'  ? std::string{file_[at]}
            : next == 'h' ? std::string{host.substr(0, host.find('.'))}
            : next == 'p' ? std::to_string(pid)
            : next == '%' ? "%"
                          : std::string{'%', next};
  }
  return path;
}

std::string NcclLogFilter::pass(std::string_view line) {
  const bool after_blank = std::exchange(held_blank_, line.empty() && !passing_);
  if (const auto message = info_message(line)) return pass_info(line, *message);
  const std::string_view level = level_of(line);
  if (level == "WARN") info_ = may_want_info();
  if (!level.empty()) passing_ = level == "WARN" ? warn_ : level != "ATTN" || attention_;
  return passing_ ? fmt::format("{}{}\n", after_blank ? "\n" : "", line) : "";
}

std::string NcclLogFilter::pass_info(std::string_view line, std::string_view message) {
  passing_ = info_ && (wants_tuning() || !is_tuning_message(message));
  if (message.starts_with("NCCL version ")) {
    const bool printed_apart = nccl_version_ < nccl_logs_its_version;
    if (printed_apart && file_.empty()) passing_ = false;
    if (!printed_apart && !info_ && version_) return fmt::format("{}\n", message);
  }
  return passing_ ? fmt::format("{}\n", line) : "";
}

}  // namespace dtest
