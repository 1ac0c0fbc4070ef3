#include "nccl/debug.hpp"

#include <cuda_runtime_api.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <string>

#include "common/settings.hpp"
#include "cudart/devices.hpp"
#include "nccl/environment.hpp"

namespace standin {
namespace {

enum class LogLevel { unread, none, version, warn, attn, info, abort, trace };

constexpr std::array<std::string_view, 6> level_names{"VERSION", "WARN", "ATTN", "INFO", "ABORT", "TRACE"};

// A name's place is its bit in `subsystem`.
constexpr std::array<std::string_view, 19> subsystem_names{
    "INIT",  "COLL",  "P2P",   "SHM", "NET",     "TUNING", "ENV",     "CALL",       "NVLS", "BOOTSTRAP",
    "GRAPH", "ALLOC", "PROXY", "REG", "PROFILE", "RAS",    "DESTROY", "ALLOC_HOST", "DIAG"};

LogLevel parse_level(const char* text) {
  if (text == nullptr) return LogLevel::none;
  for (std::size_t i = 0; i < level_names.size(); ++i) {
    const auto level = static_cast<LogLevel>(i + static_cast<std::size_t>(LogLevel::version));
    if (equal_ignoring_case(text, level_names[i]) && (level != LogLevel::attn || nccl_from(23200)))
      return level;
  }
  // Before 2.30.7, an unknown level makes every log call read the variables again.
  return nccl_from(23007) ? LogLevel::none : LogLevel::unread;
}

unsigned parse_subsystems(const char* value, unsigned fallback) {
  if (value == nullptr) return fallback;
  const std::string_view text = value;
  const bool negated = text.starts_with('^');
  unsigned named = 0;
  for (const auto name : split(text.substr(negated ? 1 : 0), ',')) {
    const auto* known =
        std::ranges::find_if(subsystem_names, [&](auto one) { return equal_ignoring_case(one, name); });
    if (known != subsystem_names.end()) {
      named |= 1U << (known - subsystem_names.begin());
    } else if (equal_ignoring_case(name, "ALL")) {
      named = subsystem::all;
    } else if (!name.empty() && nccl_from(23007)) {
      return fallback;
    }
  }
  return negated ? ~named : named;
}

std::string short_host() { return settings().host.substr(0, settings().host.find('.')); }

std::string expand_file_name(std::string_view pattern) {
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%' || i + 1 == pattern.size()) {
      name += pattern[i];
      continue;
    }
    switch (pattern[++i]) {
      case '%': name += '%'; break;
      case 'h': name += short_host(); break;
      case 'p': name += std::to_string(getpid()); break;
      default: name += pattern.substr(i - 1, 2);
    }
  }
  return name;
}

std::string line_origin() { return fmt::format("{}:{}:{} ", short_host(), getpid(), gettid()); }

std::string timestamp() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "[%F %T] ", localtime_r(&now, &parts));
  return text.data();
}

class DebugLog {
 public:
  bool wants(LogLevel level, unsigned subsystems) {
    const std::lock_guard lock(mutex_);
    if (level_ == LogLevel::unread) read_variables();
    return level_ >= level && (subsystems & mask_) != 0;
  }

  /// As in NCCL, stdout keeps whatever buffering the program gave it.
  void print(const std::string& line) {
    const std::lock_guard lock(mutex_);
    std::fputs((line + '\n').c_str(), file_);
  }

  bool prints_to_stdout() {
    const std::lock_guard lock(mutex_);
    return file_ == stdout;
  }

  /// From 2.27, the old file stays open and the variables unread until the next log call.
  void reset() {
    const std::lock_guard lock(mutex_);
    level_ = LogLevel::unread;
    if (!nccl_from(22700)) read_variables();
  }

 private:
  void read_variables() {
    // In other versions the files count only if ncclGetUniqueId or a communicator's start has loaded them.
    if (nccl_from(21900) && !nccl_from(22807)) load_conf_files();
    if (file_ != stdout) std::fclose(std::exchange(file_, stdout));
    level_ = parse_level(std::getenv("NCCL_DEBUG"));
    // Before 2.27, a reset without NCCL_DEBUG_SUBSYS keeps the mask.
    mask_ = parse_subsystems(std::getenv("NCCL_DEBUG_SUBSYS"), nccl_from(22700) ? default_mask() : mask_);
    const char* pattern = std::getenv("NCCL_DEBUG_FILE");
    if (level_ <= LogLevel::version || pattern == nullptr) return;
    if (std::FILE* opened = std::fopen(expand_file_name(pattern).c_str(), "w")) {
      std::setvbuf(opened, nullptr, nccl_from(22700) ? _IOLBF : _IONBF, 0);
      file_ = opened;
    }
  }

  static unsigned default_mask() {
    return subsystem::init | subsystem::env | (nccl_from(22300) ? subsystem::bootstrap : 0);
  }

  std::mutex mutex_;
  LogLevel level_ = LogLevel::unread;
  unsigned mask_ = default_mask();
  std::FILE* file_ = stdout;
};

DebugLog& debug_log() {
  static auto& instance = *new DebugLog;
  return instance;
}

void print_version() {
  const int code = settings().nccl_version;
  const std::string text = fmt::format("NCCL version {}.{}.{}+cuda{}.{}", code / 10000, code / 100 % 100,
                                       code % 100, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  if (!nccl_from(22200)) {
    std::puts(text.c_str());
    std::fflush(stdout);
    if (!debug_log().prints_to_stdout()) log_info(subsystem::all, "{}", text);
  } else if (wants_info(subsystem::all)) {
    print_info(text);
  } else {
    debug_log().print(text);
  }
}

void reset_debug_log() { debug_log().reset(); }

}  // namespace

bool wants_info(unsigned subsystems) { return debug_log().wants(LogLevel::info, subsystems); }

void print_info(std::string_view message) {
  debug_log().print(fmt::format("{}[{}] NCCL INFO {}", line_origin(), current_device(), message));
}

void log_warning(std::string_view message) {
  if (!debug_log().wants(LogLevel::warn, subsystem::all)) return;
  debug_log().print(fmt::format("\n{}{}[{}] standin.cc:1 {}NCCL WARN {}", nccl_from(22600) ? timestamp() : "",
                                line_origin(), current_device(), nccl_from(23007) ? "(standin) " : "",
                                message));
}

void log_api_call(std::string_view call) {
  if (debug_log().wants(LogLevel::trace, subsystem::call))
    debug_log().print(fmt::format("{}NCCL CALL {}", line_origin(), call));
}

void log_version(int rank) {
  const bool on_every_rank = nccl_from(22200) && wants_info(subsystem::all);
  if (!debug_log().wants(LogLevel::version, subsystem::all) || (rank != 0 && !on_every_rank)) return;
  static std::once_flag once;
  std::call_once(once, print_version);
}

}  // namespace standin

// An indirect function, so that dlsym finds it only in the versions that have it.
extern "C" {
using ResetFunction = void();
ResetFunction* standin_resolve_reset() {
  return standin::nccl_from(22400) ? standin::reset_debug_log : nullptr;
}
[[gnu::ifunc("standin_resolve_reset")]] void ncclResetDebugInit();
}
