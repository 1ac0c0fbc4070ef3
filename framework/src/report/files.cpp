#include "report/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/write_all.hpp"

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
  if (!write_all(descriptor_, bytes)) fail();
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
  // Unlike a stream, this tells an error from the end. A journal that was read in part would be cut there.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(path.c_str(), "rbe"), std::fclose};
  std::string contents;
  std::array<char, 65536> chunk;
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0)
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0)
    throw UsageError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  return contents;
}

}  // namespace dtest
