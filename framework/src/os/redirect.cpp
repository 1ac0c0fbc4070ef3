#include "os/redirect.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include <fmt/format.h>

#include "util/errors.hpp"

namespace dtest {

Redirect::Redirect(int stream, const std::filesystem::path& path)
    : stream_(stream),
      file_(path.empty() ? memfd_create("dtest", MFD_CLOEXEC)
                         : open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666)) {
  if (file_ < 0) {
    throw UsageError(fmt::format("cannot write {}: {}", path.empty() ? "a file in memory" : path.c_str(),
                                 std::strerror(errno)));
  }
  start_ = lseek(file_, 0, SEEK_END);
  original_ = fcntl(stream_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(file_, stream_);
}

Redirect::~Redirect() {
  dup2(original_, stream_);
  close(original_);
  close(file_);
}

std::string Redirect::text() const {
  std::string text;
  std::array<char, 16384> block{};
  while (true) {
    const auto got = pread(file_, block.data(), block.size(), start_ + static_cast<off_t>(text.size()));
    if (got <= 0) return text;
    text.append(block.data(), static_cast<std::size_t>(got));
  }
}

void Redirect::bypass(const std::function<void()>& write) const {
  dup2(original_, stream_);
  write();
  dup2(file_, stream_);
}

}  // namespace dtest
