// File input and output in which no error goes unnoticed. Everything here throws UsageError, naming the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace dtest {

class File {
 public:
  /// `flags` are those of open(2).
  File(std::filesystem::path path, int flags);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// Unbuffered: what was written survives the process.
  void write(std::string_view bytes) const;
  void truncate(std::size_t bytes) const;
  /// Some file systems report a full disk only here.
  void sync() const;
  /// False if another process holds the lock. A file system without locks grants it.
  [[nodiscard]] bool try_lock() const;

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  int descriptor_;
};

/// A reader sees the old file or the whole new one. It writes through no link.
void replace_file(const std::filesystem::path& path, std::string_view contents);

// The most that `read_file` takes. docs/reference/command-line.md lists these.
inline constexpr std::size_t most_bytes_of_settings = std::size_t{16} << 20;
inline constexpr std::size_t most_bytes_of_results = std::size_t{2} << 30;
inline constexpr std::size_t most_bytes_of_a_pipe = std::size_t{256} << 20;

/// Up to `most` bytes from the start of a plain file. It gives nothing for any other, and does not throw.
std::string head_of(const std::filesystem::path& path, std::size_t most);

/// A plain file or a pipe. A pipe is read once, and gives the same bytes when it is asked for again.
std::string read_file(const std::filesystem::path& path, std::size_t most_bytes = most_bytes_of_results);

}  // namespace dtest
