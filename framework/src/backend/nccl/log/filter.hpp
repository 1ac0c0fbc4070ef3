// NCCL has one log, which dtest needs at level INFO. This works out the part of it that the user's own
// NCCL_DEBUG* settings ask for. Pure, and needs none of NCCL's headers.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace dtest {

/// The text after "NCCL INFO "; nothing for any other line.
std::optional<std::string_view> info_message(std::string_view line);

class NcclLogFilter {
 public:
  /// `settings` holds NCCL's variables as the user set them.
  NcclLogFilter(const std::map<std::string, std::string>& settings, int version);

  /// The value of NCCL_DEBUG that serves both dtest and the user.
  [[nodiscard]] const std::string& level() const { return level_; }
  /// The value of NCCL_DEBUG_SUBSYS: the user's subsystems, and the two that dtest may add.
  [[nodiscard]] std::string subsystems(bool add_init, bool add_tuning) const;

  /// Whether the user reads INFO lines, but not the subsystem INIT. A line does not tell its subsystem,
  /// so the hundreds of kinds in INIT could not be taken out again.
  [[nodiscard]] bool shuns_init() const { return may_want_info() && !has("init"); }
  [[nodiscard]] bool wants_tuning() const { return info_ && has("tuning"); }
  [[nodiscard]] bool wants_version() const { return version_; }

  /// The user's NCCL_DEBUG_FILE with %h and %p filled in; empty for standard output.
  [[nodiscard]] std::string file(std::string_view host, int pid) const;

  /// What the user would have seen for the next line of the log, with its newline.
  [[nodiscard]] std::string pass(std::string_view line);

 private:
  [[nodiscard]] bool may_want_info() const { return info_ || (warn_ && info_after_warning_); }
  [[nodiscard]] bool has(std::string_view subsystem) const;
  [[nodiscard]] std::string pass_info(std::string_view line, std::string_view message);

  int nccl_version_;
  std::string level_ = "INFO";
  std::string subsystems_;
  std::string file_;
  bool version_ = false;
  bool warn_ = false;
  bool attention_ = false;
  bool info_ = false;
  bool info_after_warning_ = false;
  bool passing_ = false;     ///< Whether the latest message was passed. It may have more lines.
  bool held_blank_ = false;  ///< A warning starts with an empty line.
};

/// Before this version NCCL prints its own version straight to standard output, whatever the log's file.
inline constexpr int nccl_logs_its_version = 22200;

}  // namespace dtest
