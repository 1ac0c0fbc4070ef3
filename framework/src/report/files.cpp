#include "report/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "core/errors.hpp"

namespace dtest {

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail();
}

File::~File() { close(descriptor_); }

void File::fail() const {
  throw UsageError(fmt::format("cannot write {}: {}", path_.string(), std::strerror(errno)));
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void File::truncate(std::size_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0 && errno != EINVAL) fail();
}

void File::sync() const {
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) fail();
}

bool File::try_lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void replace_file(const std::filesystem::path& path, std::string_view contents) {
  const std::filesystem::path draft = path.string() + ".part";
  std::error_code error;
  try {
    const File file{draft, O_WRONLY | O_CREAT | O_TRUNC};
    file.write(contents);
    file.sync();
  } catch (const UsageError&) {
    std::filesystem::remove(draft, error);
    throw;
  }
  std::filesystem::rename(draft, path, error);
  if (error) throw UsageError(fmt::format("cannot write {}: {}", path.string(), error.message()));
}

std::string read_file(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  const std::ifstream file{path, std::ios::binary};
  if (!file || is_folder) {
    throw UsageError(
        fmt::format("cannot read {}: {}", path.string(), std::strerror(is_folder ? EISDIR : errno)));
  }
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

}  // namespace dtest
