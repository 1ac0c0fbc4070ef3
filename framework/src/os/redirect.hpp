#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace dtest {

/// Sends a standard stream of this process and its new children to a file, for as long as it lives.
class Redirect {
 public:
  /// Appends to `path`, or to a file in memory if that is empty. Throws UsageError.
  explicit Redirect(int stream, const std::filesystem::path& path = {});
  Redirect(const Redirect&) = delete;
  Redirect& operator=(const Redirect&) = delete;
  ~Redirect();

  /// What has been written since it began.
  [[nodiscard]] std::string text() const;

  /// Calls `write` with the stream as it was before.
  void bypass(const std::function<void()>& write) const;

 private:
  int stream_;
  int file_;
  int original_ = -1;
  off_t start_ = 0;
};

}  // namespace dtest
