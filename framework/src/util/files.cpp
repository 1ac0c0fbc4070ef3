#include "util/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <random>

#include <fmt/format.h>

#include "util/errors.hpp"
#include "util/write_all.hpp"

namespace dtest {
namespace {

constexpr int seconds_for_a_writer = 2;
constexpr int seconds_of_silence = 30;

std::string too_large(std::size_t most_bytes) {
  return fmt::format("it is larger than the limit of {} MiB", most_bytes >> 20);
}

std::string read_to_end(int descriptor, std::size_t expected_bytes, std::size_t most_bytes) {
  if (expected_bytes > most_bytes) throw Error(too_large(most_bytes));
  std::string contents;
  contents.reserve(expected_bytes);
  std::array<char, 65536> chunk;
  for (ssize_t got = 1; got != 0;) {
    got = ::read(descriptor, chunk.data(), chunk.size());
    if (got < 0 && errno == EAGAIN) {
      pollfd wanted{descriptor, POLLIN, 0};
      if (::poll(&wanted, 1, 1000 * seconds_of_silence) == 0)
        throw Error(fmt::format("its writer has been silent for {} s", seconds_of_silence));
    } else if (got < 0 && errno != EINTR) {
      throw Error(std::strerror(errno));
    }
    const auto bytes = static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    if (contents.size() + bytes > most_bytes) throw Error(too_large(most_bytes));
    contents.append(chunk.data(), bytes);
  }
  return contents;
}

std::string read_pipe(int pipe, const std::filesystem::path& path, std::size_t most_bytes) {
  static auto* const earlier = new std::map<std::filesystem::path, std::string>;
  if (const auto found = earlier->find(path); found != earlier->end()) return found->second;
  // A pipe that no program has opened yet reads as an empty one.
  pollfd wanted{pipe, POLLIN, 0};
  const bool was_quiet = ::poll(&wanted, 1, 1000 * seconds_for_a_writer) == 0;
  std::string contents = read_to_end(pipe, 0, std::min(most_bytes, most_bytes_of_a_pipe));
  if (was_quiet && contents.empty()) throw Error("it is a pipe, and nothing was written to it");
  return (*earlier)[path] = std::move(contents);
}

}  // namespace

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
  const std::filesystem::path draft = fmt::format("{}.{:08x}.part", path.string(), std::random_device{}());
  const File file{draft, O_WRONLY | O_CREAT | O_EXCL};
  std::error_code error;
  try {
    file.write(contents);
    file.sync();
    std::filesystem::rename(draft, path, error);
    if (error) throw UsageError(fmt::format("cannot write {}: {}", path.string(), error.message()));
  } catch (const UsageError&) {
    std::filesystem::remove(draft, error);
    throw;
  }
}

std::string read_file(const std::filesystem::path& path, std::size_t most_bytes) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const std::unique_ptr<const int, void (*)(const int*)> closing{descriptor < 0 ? nullptr : &descriptor,
                                                                 [](const int* open) { close(*open); }};
  try {
    struct stat status{};
    if (descriptor < 0 || fstat(descriptor, &status) != 0) throw Error(std::strerror(errno));
    if (S_ISFIFO(status.st_mode)) return read_pipe(descriptor, path, most_bytes);
    if ((S_ISCHR(status.st_mode) && path != "/dev/null") || S_ISBLK(status.st_mode))
      throw Error(
          fmt::format("it is a device, and only a file or a pipe of up to {} MiB will do", most_bytes >> 20));
    return read_to_end(descriptor, static_cast<std::size_t>(status.st_size), most_bytes);
  } catch (const Error& error) {
    throw UsageError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  } catch (const std::bad_alloc&) {
    throw UsageError(fmt::format("cannot read {}: it does not fit in memory", path.string()));
  }
}

std::string head_of(const std::filesystem::path& path, std::size_t most) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  std::ifstream file{path, std::ios::binary};
  std::string bytes(most, '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(most));
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  return bytes;
}

}  // namespace dtest
